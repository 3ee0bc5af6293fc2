"""Expands xacro, in a process of its own: a macro may never end, and xacro patches PyYAML."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from hardware_profiles.description.packages import package_roots
from hardware_profiles.model_files import xml_text
from twinloop_types.errors import InputError
from twinloop_types.text import listed

MAX_EXPANSION_S = 60
_ABSENT = "/absent/share/"


def is_xacro(root: Element) -> bool:
    return any(
        "xacro" in each.tag or any("${" in text or "$(" in text for text in each.attrib.values())
        for each in root.iter()
    )


def expand(
    path: Path, arguments: Mapping[str, str], packages: Mapping[str, Path]
) -> tuple[Element, list[str]]:
    """Also returns xacro's warnings."""
    request = json.dumps([str(path.absolute()), arguments, packages], default=str)
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=request,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=MAX_EXPANSION_S,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise InputError(
            f"{path}: its macros ran for over {MAX_EXPANSION_S} s. Look for one that never ends."
        ) from error
    if done.returncode:
        raise InputError(f"{path}: xacro cannot expand it: {done.stderr.strip()[-1500:]}")
    warnings = [line for line in done.stderr.splitlines() if "warning" in line.lower()]
    return ElementTree.fromstring(done.stdout), [
        f"xacro: {line}" for line in dict.fromkeys(warnings)
    ]


class _Arguments(dict[str, str]):
    """Remembers which ones the file asks for, since xacro passes over a misspelt one."""

    def __init__(self, given: Mapping[str, str]) -> None:
        super().__init__(given)
        self.asked: set[Any] = set()

    def __contains__(self, name: object) -> bool:
        self.asked.add(name)
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.asked.add(name)
        return super().__getitem__(name)


def _main() -> None:
    import xacro
    from xacro import substitution_args

    file, given, packages = json.load(sys.stdin)
    arguments, parse = _Arguments(given), xacro.parse

    def find(package: str) -> str:
        folders = {name: Path(folder) for name, folder in packages.items()}
        for root in package_roots(package, Path(file), folders):
            if os.path.isdir(root):
                return str(root)
        return _ABSENT + package  # Often only a simulator's plug-in would read from it.

    def parse_any_encoding(text: Any, filename: str = "") -> Any:
        document = parse(text if text is not None else xml_text(Path(filename)))
        # The robot's name is of no use, and UR's asks for an argument before its default is set.
        document.documentElement.setAttribute("name", "robot")
        return document

    substitution_args._eval_find = substitution_args._eval_dict["find"] = find
    xacro.parse = parse_any_encoding
    try:
        document = xacro.process_file(file, mappings=arguments)
    except Exception as error:  # An expression in the file may raise anything.
        place = next((each for each in reversed(xacro.filestack) if each), file)
        if xacro.macrostack:
            place = f"the macro {xacro.macrostack[-1].body.getAttribute('name')}, in {place}"
        cause, names = " ".join(str(error).split()) or repr(error), listed(list(arguments))
        if absent := re.search(f"{_ABSENT}([^/]+)", cause):
            sys.exit(f"the package {absent[1]} is not found. Pass --package {absent[1]}=FOLDER.")
        remedy = f"Correct that, or set an argument ({names})" if names else "Correct that"
        sys.exit(f"{cause}, in {place}. {remedy}.")
    if unused := sorted(set(given) - arguments.asked):
        known = ", ".join(sorted(arguments.asked)) or "none"
        sys.exit(f"it has no argument {listed(unused)}. It has: {known}.")
    sys.stdout.buffer.write(document.documentElement.toxml("us-ascii"))


if __name__ == "__main__":
    _main()
