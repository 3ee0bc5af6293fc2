"""What the console hears from a cell, and asks of it."""
