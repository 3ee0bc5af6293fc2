"""Shapes of parts and fixtures, from primitives and from meshes."""
