"""Fits the twin to recordings. It sees only those, and never the plant."""
