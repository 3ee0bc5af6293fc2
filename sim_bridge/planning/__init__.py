"""Paths for the arm: their shape, their timing, and the search for one that is clear."""
