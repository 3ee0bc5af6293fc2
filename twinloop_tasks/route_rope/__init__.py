"""Laying a rope into clips."""
