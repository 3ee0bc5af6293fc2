"""Reads a robot's URDF, xacro or MJCF, and makes of it the model that a profile needs."""
