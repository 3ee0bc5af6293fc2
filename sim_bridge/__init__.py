"""The two simulations: the twin that leads the robot, and the plant that stands in for one."""
