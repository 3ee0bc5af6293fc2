"""Plans a push of one cube against another, from beliefs alone."""
