"""Names the code and the libraries that act in a skill, so that evidence lapses with them."""
