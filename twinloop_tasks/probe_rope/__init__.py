"""Making a rope show its material."""
