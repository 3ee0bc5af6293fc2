"""Passing a rope through an eyelet."""
