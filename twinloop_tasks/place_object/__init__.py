"""Moving a box or a cup."""
