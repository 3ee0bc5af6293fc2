"""Options that several commands share, and the checks made before anything starts."""

import importlib.util
import math
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from twinloop_io.files import writable_folder
from twinloop_io.output import note
from twinloop_runtime.table import FAULTS, PLANTS, checked_namespace
from twinloop_types.errors import InputError
from twinloop_types.seeds import MAX_SEED


def _skill_names() -> list[str]:
    from skill_executor.packs.library import library

    return list(library())


def _profile_names() -> list[str]:
    from hardware_profiles.loading import shipped_profiles

    return [*shipped_profiles(), *sorted(path.name for path in Path().glob("*.yaml"))]


Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Held = Annotated[
    str | None,
    typer.Option(help="Of a rope's tracks: the markers that are gripped, as in 0,1,-2,-1."),
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace a file that is not as twinloop last wrote it.")
]
ProfileName = Annotated[
    str,
    typer.Option("--profile", help="A shipped name or a YAML file.", autocompletion=_profile_names),
]
PLANT_OPTION: dict[str, Any] = {"metavar": "ideal|workshop|FILE", "autocompletion": lambda: PLANTS}
PlantName = Annotated[
    str, typer.Option(help="What is simulated. FILE is a profile of its own.", **PLANT_OPTION)
]
Skill = Annotated[
    str,
    typer.Argument(
        help="A name or an alias, or a pack's folder or zip.", autocompletion=_skill_names
    ),
]
EveryImage = Annotated[
    bool,
    typer.Option("--every-image", help="Record all images, for training, and not one a second."),
]
PolicyServers = Annotated[
    list[str] | None,
    typer.Option(
        "--policy-server", metavar="NAME=ADDRESS", help="Where a policy is served; repeatable."
    ),
]
Parameters = Annotated[
    list[str] | None, typer.Option("--param", metavar="K=V", help="A parameter of the skill.")
]
FaultName = Annotated[
    str,
    typer.Option("--fault", help=f"To inject: {', '.join(FAULTS)}.", autocompletion=lambda: FAULTS),
]
Namespace = Annotated[
    str, typer.Option(callback=checked_namespace, help="The cell's ROS namespace.")
]
Seed = Annotated[int, typer.Option(min=0, max=MAX_SEED, help="The plant's scene.")]


Seeds = Annotated[str, typer.Option(metavar="A:B", help="Seeds A to B-1.")]
Confidence = Annotated[float, typer.Option(help="As a fraction.")]
Overwrite = Annotated[bool, typer.Option("--force", help="Overwrite what is there.")]
ProfileOut = Annotated[Path, typer.Option(help="The profile to write.")]
ProfileArgument = Annotated[str, typer.Argument(help="A shipped name or a YAML file.")]
Workers = Annotated[int, typer.Option(min=1, max=256, help="Processes to use.")]
WorkersOrAll = Annotated[
    int | None, typer.Option(min=1, max=256, help="Processes to use. [default: every core]")
]
RayAddress = Annotated[
    str | None, typer.Option("--ray", metavar="ADDRESS", help="A Ray cluster to use instead.")
]


def require_suffix(option: str, path: Path, *suffixes: str) -> str:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{option} is {path}. Give a name that ends in {' or '.join(suffixes)}.")
    if os.path.isdir(path):
        raise InputError(f"{option} is {path}, a folder. Give a file's name.")
    return path.suffix.lower()


def _checked_plot(path: Path | None) -> Path | None:
    if path:
        require_suffix("--plot", path, ".png", ".svg", ".pdf")
        writable_folder(path.parent)
    return path


Plot = Annotated[
    Path | None, typer.Option(callback=_checked_plot, help="Also draw it: a .png, .svg or .pdf.")
]


def checked_goal(
    skill: str, pairs: list[str] | None, *, partly: bool = False
) -> tuple[str, dict[str, str]]:
    """The skill as another process will find it, and its parameters."""
    from skill_executor.packs.library import load_pack

    parameters, skill = parameter_pairs(pairs), chosen_skill(skill)
    load_pack(skill).bind(parameters, partly=partly)
    return skill, parameters


def parameter_pairs(pairs: list[str] | None) -> dict[str, str]:
    parameters: dict[str, str] = {}
    for pair in pairs or []:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or name in parameters:
            raise InputError(f"--param is {pair!r}. Write NAME=VALUE, once for each name.")
        parameters[name] = value
    return parameters


def chosen_skill(skill: str) -> str:
    """Its name or absolute path. When several fit, it asks, if there is someone to answer."""
    from skill_executor.packs.library import AmbiguousSkillError, resolve

    try:
        return resolve(skill)
    except AmbiguousSkillError as error:
        if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        choices = {str(number): name for number, name in enumerate(error.names, 1)}
        listed = (f"  {number}  {name}" for number, name in choices.items())
        note("\n".join([f"{skill!r} fits:", *listed, "Which one?"]))
        reply = sys.stdin.readline().strip()
        if (name := choices.get(reply, reply)) not in error.names:
            raise
        return name


def require_extra(extra: str, *modules: str) -> None:
    if missing := [name for name in modules if importlib.util.find_spec(name) is None]:
        raise InputError(
            f"This needs {' and '.join(missing)}. Run `make setup`, or install twinloop with its "
            f"`{extra}` extra."
        )


def numbers(text: str) -> list[float]:
    """Finite numbers between commas; none at all if any is not."""
    try:
        values = [float(word) for word in text.strip(" []()").split(",")]
    except ValueError:
        return []
    return values if all(map(math.isfinite, values)) else []


def joint_positions(text: str) -> list[float]:
    if not (positions_rad := numbers(text)):
        raise InputError(f"--joints is {text!r}. Give radians between commas: --joints=0,-1.57,…")
    return positions_rad
