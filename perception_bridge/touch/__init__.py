"""From fingertips, wrist and finger position to one contact estimate."""
