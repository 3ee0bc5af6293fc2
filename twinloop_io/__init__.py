"""Reads and writes files, images, bags and ROS messages."""
