"""The model that skills command, and the loop that makes the robot follow it."""
