"""A cell that measures itself, by touch and by sight."""
