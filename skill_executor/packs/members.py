"""Which files a pack may hold: data, by name and by content. Also reads a folder's."""

import os
import pickletools
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path, PurePosixPath

from hardware_profiles.shapes.loading import MESH_SUFFIXES
from skill_executor.packs.tensors import checked_tensors
from skill_executor.policies.onnx_model import check_model
from twinloop_io.files import plain_text, read_whole
from twinloop_types.errors import InputError

MAX_MEMBERS = 256
MAX_BYTES = 64 << 20
MAX_TEXT_BYTES = 1 << 20
TOO_LARGE = f"larger than {MAX_BYTES >> 20} MiB, the most for a pack. Shrink it, or serve a policy."

PACK_FILE = "pack.yaml"
MANIFEST_FILE = "manifest.json"
SIGNATURE_FILE = "signature.json"
EVIDENCE_FOLDER = "evidence/"

Files = Mapping[str, bytes]
"""By path within the pack, with / between folders."""

_NAME = re.compile(r"(\w[\w.-]{0,79}/){0,3}\w[\w.-]{0,79}", re.ASCII)
_TEXTS = (".yaml", ".yml", ".json", ".csv", ".md", ".txt", "LICENSE", "NOTICE", "README")
_IMAGES = {".png": b"\x89PNG\r\n\x1a\n", ".jpg": b"\xff\xd8\xff", ".jpeg": b"\xff\xd8\xff"}
_KINDS = (*_TEXTS, *_IMAGES, ".safetensors", ".onnx", *MESH_SUFFIXES)
_PYTHON = re.compile(
    rb"^(import [\w.]+(\r?$|;| as )|from [\w.]+ import |def \w+\()|!!python/", re.MULTILINE
)


def check_name(place: Path | str, name: str) -> None:
    if name.startswith(("/", "\\")) or ".." in re.split(r"[/\\]", name):
        raise InputError(f"{place}: {name!r:.100} escapes the pack. Do not use this pack.")
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{place}: {name!r:.100} is not a plain file name. Use ASCII letters, digits, "
            "_ . and -, in at most 3 levels of folders."
        )
    if _kind(name) not in _KINDS:
        raise InputError(
            f"{place}: {name} is not data that a pack may hold. Remove it, or use one of: "
            f"{', '.join(_KINDS)}."
        )


def check_files(place: Path | str, files: Files) -> None:
    if len({name.lower() for name in files}) < len(files):
        raise InputError(f"{place}: two files' names differ only in case. Rename one.")
    for name, content in files.items():
        if _kind(name) == ".safetensors":
            checked_tensors(f"{place}/{name}", content)
        elif _kind(name) == ".onnx":
            check_model(f"{place}/{name}", content)
        elif cause := _disguise(_kind(name), content):
            raise InputError(f"{place}: {name} {cause}. A pack holds only data; remove it.")


def read_file(path: Path) -> bytes:
    return read_whole(path, MAX_BYTES, TOO_LARGE)


def read_folder(folder: Path, *, follow_links: bool = False) -> dict[str, bytes]:
    """Leaves out hidden files, and what an earlier build wrote or was unpacked into."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot read it ({error.strerror}). Check the path.")

    files: dict[str, bytes] = {}
    seen = size = 0
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        seen += len(folders) + len(names)
        if seen > 4 * MAX_MEMBERS or len(files) + len(names) > MAX_MEMBERS - 2:
            raise InputError(f"{folder}: over {MAX_MEMBERS - 2} files. Is it a pack's folder?")
        for entry in (*folders, *sorted(names)):
            path = Path(parent, entry)
            name = path.relative_to(folder).as_posix()
            if entry.startswith(".") or name in (MANIFEST_FILE, SIGNATURE_FILE):
                continue
            if path.is_symlink() and not follow_links:
                raise InputError(f"{path}: a symbolic link. Put a copy in its place.")
            if entry in names and not (name == entry and name.endswith(".zip")):
                check_name(folder, name)
                files[name] = read_file(path)
                if (size := size + len(files[name])) > MAX_BYTES:
                    raise InputError(f"{folder}: {TOO_LARGE}")
    check_files(folder, files)
    return files


def _kind(name: str) -> str:
    path = PurePosixPath(name)
    return path.suffix.lower() or path.name


def _disguise(kind: str, content: bytes) -> str | None:
    """How a file is not what its name says."""
    if kind in _IMAGES:
        return None if content.startswith(_IMAGES[kind]) else f"is not a {kind} image"
    if kind in MESH_SUFFIXES:  # One that a scene names is also read as a mesh.
        return (
            "is code" if content.startswith((b"#!", b"\x7fELF", b"\x80\x04", b"\x80\x05")) else None
        )
    if len(content) > MAX_TEXT_BYTES:
        return f"is larger than {MAX_TEXT_BYTES >> 20} MiB, the most for text"
    if _is_pickle(content):
        return "is a pickle"
    content = plain_text(content).encode()
    if b"\0" in content:
        return "is binary, not text"
    if content.startswith(b"#!") or (kind != ".md" and _PYTHON.search(content)):
        return "is code"
    return "holds a private key" if b"PRIVATE KEY-----" in content else None


def _is_pickle(content: bytes) -> bool:
    """Only reads the opcodes. The oldest pickles are plain text, and prose can begin like one."""
    try:
        opcodes = [(code.name, at) for code, _, at in islice(pickletools.genops(content), 10_000)]
    except ValueError:
        return False
    last, at = opcodes[-1]
    whole = last == "STOP" and 0 < (at or 0) == len(content.rstrip()) - 1
    return whole or any(name in ("PROTO", "GLOBAL", "INST") for name, _ in opcodes)
