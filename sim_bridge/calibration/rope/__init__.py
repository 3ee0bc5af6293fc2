"""A rope's stiffness, damping, twist and friction on the pads."""
