"""Boxes and cups of unknown size."""
