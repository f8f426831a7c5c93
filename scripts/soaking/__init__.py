"""The soak test, and the measurement of what a fault costs."""
