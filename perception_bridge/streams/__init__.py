"""From files, recordings and loose messages to checked frames."""
