"""Practice, training and demonstrations."""
