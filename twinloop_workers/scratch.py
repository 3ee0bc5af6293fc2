"""A job's own folder, on whichever machine it runs."""

import platform
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from twinloop_types.errors import InputError


def new_scratch() -> Path:
    try:
        return Path(tempfile.mkdtemp(prefix="twinloop-"))
    except OSError as error:
        raise no_scratch(error) from error


@contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = new_scratch()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def no_scratch(error: OSError) -> InputError:
    return InputError(
        f"{platform.node()}: cannot write temporary files ({error.strerror}). "
        "Free some space, or set TMPDIR."
    )
