"""Compares what was heard on a ROS graph with a profile. Nothing here imports ROS."""
