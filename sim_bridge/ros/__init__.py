"""The plant's and the twin's nodes."""
