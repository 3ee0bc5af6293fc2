"""`twinloop calibrate hand-eye`: from the running cell, or from files."""
