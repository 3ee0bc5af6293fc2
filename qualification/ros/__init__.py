"""The qualification node."""
