"""The poses of boxes, of marked fixtures and of the camera itself."""
