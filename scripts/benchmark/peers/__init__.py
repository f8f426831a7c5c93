"""Who we are measured against: each module here is found by itself and lists its `PEERS`."""
