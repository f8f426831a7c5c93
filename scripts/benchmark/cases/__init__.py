"""What is measured: each module here is found by itself and lists its `CASES`."""
