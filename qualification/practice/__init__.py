"""The name by which Gymnasium finds twinloop's environments."""
