"""Recordings as a data set for training elsewhere."""
