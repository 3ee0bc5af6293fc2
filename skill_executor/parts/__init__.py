"""Finding, picking and placing rigid parts of any shape."""
