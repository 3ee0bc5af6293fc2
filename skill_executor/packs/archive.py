"""The zip. The same files always give the same bytes, and no other bytes are accepted."""

import io
import stat
import struct
import zipfile
import zlib

from skill_executor.packs.members import MAX_BYTES, MAX_MEMBERS, TOO_LARGE, Files, check_name
from twinloop_types.errors import InputError

_END = struct.Struct("<4s6xHI6x")
"""The record that ends a zip: its mark, how many members it has, and the size of their list."""
_MAX_LISTING_BYTES = 512 * MAX_MEMBERS
_UNIX = 3
GET_ANOTHER = "Fetch the pack again, or rebuild it with `twinloop pack build`."


def zipped(files: Files) -> bytes:
    """Not compressed, because the output of deflate differs between builds of zlib."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_STORED) as archive:
        for name in sorted(files):
            member = zipfile.ZipInfo(name, (1980, 1, 1, 0, 0, 0))
            member.create_system, member.external_attr = _UNIX, (stat.S_IFREG | 0o644) << 16
            archive.writestr(member, files[name])
    return buffer.getvalue()


def unzipped(place: str, content: bytes) -> dict[str, bytes]:
    """Into memory: nothing is ever extracted to disk."""
    mark, count, listing_bytes = _END.unpack(content[-_END.size :].rjust(_END.size))
    if mark != b"PK\x05\x06":
        cause = "truncated, or has bytes added" if content.startswith(b"PK") else "not a zip"
        raise InputError(f"{place}: it is {cause}. {GET_ANOTHER}")
    is_zip64 = content[-_END.size - 20 :].startswith(b"PK\x06\x07")
    if count > MAX_MEMBERS or listing_bytes > _MAX_LISTING_BYTES or is_zip64:
        raise InputError(f"{place}: over {MAX_MEMBERS} files, the most for a pack. Use fewer.")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_listing(place, archive.infolist())
            return {
                member.filename: archive.open(member).read(member.file_size + 1)
                for member in archive.infolist()
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"{place}: altered or damaged ({error}). {GET_ANOTHER}") from error


def _check_listing(place: str, members: list[zipfile.ZipInfo]) -> None:
    if sum(member.file_size for member in members) > MAX_BYTES:
        raise InputError(f"{place}: unpacked, it is {TOO_LARGE}")
    seen = set()
    for member in members:
        name = member.orig_filename
        if stat.S_ISLNK(member.external_attr >> 16):
            raise InputError(f"{place}: {name!r:.100} is a symbolic link. Do not use this pack.")
        if member.is_dir() and ".." not in name:
            raise InputError(f"{place}: not written by twinloop. Make it with `pack build`.")
        check_name(place, name)
        if name in seen:
            raise InputError(f"{place}: it holds {name} twice. Do not use this pack.")
        seen.add(name)
        # Deflate is read, within the size declared, only so that a refusal can name its cause.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{place}: {name} is compressed in an unknown way. {GET_ANOTHER}")
