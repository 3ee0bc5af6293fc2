"""Putting a held part into a close hole, by feel."""
