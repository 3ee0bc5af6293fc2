"""What counts of trials do and do not show."""
