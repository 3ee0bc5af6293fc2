"""A graph network that stands in for the calibrated twin, and can be differentiated."""
