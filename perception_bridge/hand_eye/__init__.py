"""Hand-eye calibration: one solver, for a camera that is fixed or on the robot."""
