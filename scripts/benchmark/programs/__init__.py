"""Programs that each run in a process of their own; Python ones in the virtual environment."""
