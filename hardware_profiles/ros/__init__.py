"""A profile's settings as ROS values."""
