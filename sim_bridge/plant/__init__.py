"""The simulated robot cell. Only the trial judge and tests may look inside."""
