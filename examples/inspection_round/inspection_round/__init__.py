"""Hold the tool over each of several posts, in the order that is asked for."""
