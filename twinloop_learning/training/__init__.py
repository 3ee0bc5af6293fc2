"""Training a policy, and writing its pack."""
