"""What a cell is made of: the profile's schema, its loader and the shipped profiles."""
