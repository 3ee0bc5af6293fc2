"""The values that cross package boundaries."""
