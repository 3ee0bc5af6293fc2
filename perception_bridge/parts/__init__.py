"""Finds rigid things of a known shape in depth images."""
