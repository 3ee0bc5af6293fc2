"""The command's clients of a running cell."""
