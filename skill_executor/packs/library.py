"""Finds a skill's pack."""

import os
from pathlib import Path

from hardware_profiles.documents import read_document
from skill_executor.packs.policies import check_weights
from skill_executor.packs.schema import Pack
from twinloop_types.errors import InputError

SHIPPED_SKILLS = Path(__file__).parents[1] / "skills"


def shipped_skills() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED_SKILLS.glob("*/pack.yaml"))


def load_pack(skill: str) -> Pack:
    """`skill` is a shipped name or a pack's folder."""
    folder = SHIPPED_SKILLS / skill if skill in shipped_skills() else Path(skill)
    if not os.path.isfile(folder / "pack.yaml"):
        raise InputError(
            f"No skill {skill!r}. Give a folder that holds a pack.yaml, or one of: "
            f"{', '.join(shipped_skills())}."
        )
    pack = read_document(folder / "pack.yaml", Pack)
    for policy in pack.policies.values():
        if not (path := folder / policy.weights).is_file():
            raise InputError(f"{path}: no such file. Add the weights that pack.yaml names.")
        check_weights(str(path), path.read_bytes())
    return pack
