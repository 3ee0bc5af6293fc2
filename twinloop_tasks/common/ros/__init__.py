"""The shipped tasks' own topics."""
