"""Runs a cell: its processes, the node host, its clients and `doctor`."""
