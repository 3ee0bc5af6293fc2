"""MuJoCo building blocks. The twin and the plant are both built of them."""
