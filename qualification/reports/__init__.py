"""A campaign's status in the forms that people and other tools read."""
