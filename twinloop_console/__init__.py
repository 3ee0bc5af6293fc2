"""The operator console: a web page, and the ordinary client of the cell that serves it."""
