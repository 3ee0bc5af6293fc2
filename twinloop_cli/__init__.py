"""The `twinloop` command and the table of processes that make up a cell."""
