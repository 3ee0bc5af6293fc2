"""Runs a policy, wherever it was trained. Nothing here needs a simulator."""
