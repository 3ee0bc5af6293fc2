"""Pulling a rope taut, or along."""
