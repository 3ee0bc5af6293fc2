"""Tasks as fast, resettable physics, for a policy to learn in."""
