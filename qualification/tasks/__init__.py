"""What a task is, and the one that a pack can write as data."""
