"""How wrong a cell may be, in one way at a time, before a skill fails."""
