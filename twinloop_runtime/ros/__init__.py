"""The node host, and the clients of a running cell."""
