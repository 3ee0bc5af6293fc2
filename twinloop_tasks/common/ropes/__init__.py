"""Looking at a rope, and gripping it."""
