"""Keeps the wrist's last large load across a restart, which must not forgive an overload."""

from urllib.parse import quote

from pydantic import TypeAdapter, ValidationError

from sim_bridge.twin.wrist_watch import Strain
from twinloop_io.files import home, read_start, remove_file, writable_folder, write_atomically
from twinloop_types.errors import InputError

_MOST_BYTES = 4096
_STRAIN = TypeAdapter(Strain)


class StrainFile:
    def __init__(self, cell: str) -> None:
        self._path = home() / "wrist" / f"{quote(cell, safe='')}.json"
        self.strain: Strain | None = None
        if not self._path.exists():
            return
        try:
            self.strain = _STRAIN.validate_json(read_start(self._path, _MOST_BYTES))
        except ValidationError as error:
            raise InputError(
                f"{self._path}: this record of a load on the wrist is damaged. "
                "Make sure that nothing touches the tool, and delete the file."
            ) from error

    def keep(self, strain: Strain | None) -> None:
        if strain == self.strain:
            return
        if strain:
            writable_folder(self._path.parent)
            write_atomically(self._path, _STRAIN.dump_json(strain))
        elif self._path.exists():
            remove_file(self._path)
        self.strain = strain
