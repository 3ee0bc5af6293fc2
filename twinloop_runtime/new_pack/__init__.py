"""`twinloop new`: a working pack from a user's meshes."""
