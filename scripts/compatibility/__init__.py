"""What `scripts/interop` runs. To add a check, add a file to `suites/` or to `clients/`."""
