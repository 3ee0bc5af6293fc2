"""The errors that a user is meant to read."""


class InputError(Exception):
    """Input that is refused. The message gives the file, the place, the cause and the remedy."""


class CellError(Exception):
    """A cell, or a part of one, did not do in time what was asked. The message names it."""
