"""Carries values from the configuration files of ROS drivers into a profile."""
