"""The parts of the `shell` suite: its commands, the two shells, and the meant differences."""
