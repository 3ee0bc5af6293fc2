"""Fits the contact between a box and the table to tracked tosses."""
