"""Programs that the suites run in other processes."""
