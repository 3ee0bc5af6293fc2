"""A rope on a bench, away from any robot, in either of two engines."""
