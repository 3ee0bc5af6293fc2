"""The numbers in a URDF, and errors that say which link or joint holds a bad one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose


@contextmanager
def within(path: Path, element: Element) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        place = f"{path}: {element.tag} {element.get('name')}"
        raise InputError(f"{place}: {str(error).rstrip('.')}.") from error


def numbers(
    element: Element | None,
    key: str,
    count: int = 1,
    default: float | None = None,
    *,
    endless: bool = False,
) -> Array:
    text = "" if element is None else element.get(key, "")
    if not text.strip() and default is not None:
        return np.full(count, float(default))
    try:
        values = np.array(text.split(), float)
    except ValueError:
        values = np.empty(0)
    if len(values) != count or (np.isnan(values) if endless else ~np.isfinite(values)).any():
        wanted = "a number" if count == 1 else f"{count} numbers, with spaces between them"
        tag = "" if element is None else element.tag
        points = ", and points for decimal commas" * ("," in text)
        raise InputError(f"<{tag}> has {key}={text!r:.80}. Write {wanted}{points}")
    return values


def origin(parent: Element) -> Pose:
    if len(found := parent.findall("origin")) > 1 and found[0].attrib != found[1].attrib:
        raise InputError(f"<{parent.tag}> has two origins. Keep one")
    element = found[0] if found else Element("origin")
    if unknown := set(element.attrib) - {"xyz", "rpy", "quat_xyzw"}:
        raise InputError(f"<origin> has {min(unknown)}, which is not read. Write xyz and rpy")
    position_m = numbers(element, "xyz", 3, 0).tolist()
    if "quat_xyzw" not in element.attrib:
        return Pose.from_rpy(position_m, numbers(element, "rpy", 3, 0).tolist())
    if "rpy" in element.attrib or not (quat := numbers(element, "quat_xyzw", 4)).any():
        raise InputError("<origin> needs either rpy or a unit quat_xyzw. Keep one")
    return Pose.from_quat(position_m, quat.tolist())
