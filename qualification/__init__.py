"""Seeded trials, judged from the plant's truth and recorded."""
