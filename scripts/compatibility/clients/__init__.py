"""One client of the `matrix` suite a file, with a `connect(rig)` that gives a `Client`."""
