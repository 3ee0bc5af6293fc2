"""MuJoCo building blocks. The twin and the plant share this code and no parameters."""
