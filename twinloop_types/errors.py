"""The errors that a user is meant to read."""

from typing import Any


class _ForUser(Exception):  # noqa: N818
    def __reduce__(self) -> tuple[Any, ...]:
        """It is pickled without its `__init__`, which may take more than the message."""
        return Exception.__new__, (type(self),), {"args": self.args, **vars(self)}


class InputError(_ForUser):
    """Input that is refused. The message gives the file, the place, the cause and the remedy."""


class CellError(_ForUser):
    """A cell, or a part of one, did not do in time what was asked. The message names it."""
