"""What the shipped tasks' scenes and judges share."""
