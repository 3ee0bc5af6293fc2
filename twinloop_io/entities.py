"""Entities as JSON, in which they go from the executor to the other nodes."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from twinloop_types.entities import Entity, PrintedMarker
from twinloop_types.geometry import Pose
from twinloop_types.shapes import Fidelity, Shape, Solid, Surface, Symmetry


def entities_to_json(entities: Iterable[Entity]) -> str:
    return json.dumps([*map(asdict, entities)], default=lambda array: array.tolist())


def entities_from_json(text: str) -> tuple[Entity, ...]:
    """Raises ValueError for any other text."""
    try:
        return tuple(map(_entity, json.loads(text)))
    except (AttributeError, LookupError, RecursionError, TypeError) as error:
        raise ValueError(f"that is not a list of entities ({error!r:.80})") from error


def unseen(entities: Iterable[Entity]) -> tuple[Entity, ...]:
    """Without the surfaces, which only a camera needs."""
    return tuple(replace(each, shape=replace(each.shape, surface=None)) for each in entities)


def scene_digest(entities: Iterable[Entity]) -> str:
    """Empty for no entities."""
    bare = unseen(entities)
    return hashlib.sha256(entities_to_json(bare).encode()).hexdigest()[:16] if bare else ""


def _entity(values: dict[str, Any]) -> Entity:
    surface = values["shape"]["surface"]
    shape = Shape(
        tuple(Solid(**_typed(each)) for each in values["shape"]["solids"]),
        surface and Surface(np.array(surface["vertices_m"]), np.array(surface["faces"], np.int32)),
        _symmetry(values["shape"]["symmetry"]),
        _symmetry(values["shape"]["exact"]),
        Fidelity(*values["shape"]["fidelity"]),
        tuple(values["shape"]["repairs"]),
    )
    parts: dict[str, Any] = {
        "shape": shape,
        "frames": {name: _pose(each) for name, each in values["frames"].items()},
        "markers": tuple(PrintedMarker(**_typed(each)) for each in values["markers"]),
        "rgb": tuple(values["rgb"]),
        "told_within": values["told_within"] and tuple(values["told_within"]),
    }
    return Entity(**_typed(values) | parts)


def _symmetry(values: dict[str, Any]) -> Symmetry:
    return Symmetry(tuple(map(_pose, values["turns"])), values["axis"] and _pose(values["axis"]))


def _typed(values: dict[str, Any]) -> dict[str, Any]:
    """With its pose, and its lengths as arrays."""
    arrays = {
        key: np.array(value, float)
        for key, value in values.items()
        if key.endswith("_m") and isinstance(value, list)
    }
    return values | arrays | {"pose": values["pose"] and _pose(values["pose"])}


def _pose(values: dict[str, Any]) -> Pose:
    return Pose(np.array(values["position_m"], float), np.array(values["rotation"], float))
