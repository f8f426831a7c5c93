"""Programs that run in the virtual environment, each in a process of its own."""
