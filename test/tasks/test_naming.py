"""The core knows kinds of thing, and no task's own."""

import re

import pytest

from twinloop_io.packages import PACKAGES, ROOT

CORE = sorted({*PACKAGES, "twinloop", "launch"} - {"twinloop_tasks"})
THINGS = {"eyelet", "clip", "cup", "struck"}
LIMITING = re.compile(r'\.clip\w*|\bclip(_on=|-path|Path)|(mode=|, )"clip"\)')
"""Where `clip` is a library's verb."""


def named(line):
    """Identifiers are split into their words."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", LIMITING.sub("", line))
    return THINGS & {word.lower().removesuffix("s") for word in words}


@pytest.mark.parametrize(
    ("line", "things"),
    [
        ("cell_from_eyelet = Clips.of(cell)", {"eyelet", "clip"}),
        ("CLIP_MISSED  # Two cups, or theStruckCube.", {"clip", "cup", "struck"}),
        ("np.clip(occupied, 0, 1).clip(max=1)  # Clipped.", set()),
    ],
)
def test_a_thing_is_found_however_it_is_spelled(line, things):
    assert named(line) == things


@pytest.mark.parametrize("package", CORE)
def test_no_module_of_the_core_names_a_tasks_thing(package):
    files = [path for kind in ("py", "js", "html") for path in (ROOT / package).rglob(f"*.{kind}")]
    assert files
    assert [
        f"{path.relative_to(ROOT)}:{number}: {line.strip()}"
        for path in files
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if named(line)
    ] == []
