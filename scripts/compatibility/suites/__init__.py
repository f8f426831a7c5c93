"""One suite a file: a docstring, and a `run(rig)` that raises `BenchError` if it fails."""
