"""A surrogate, and its file: safetensors, with its card in the header."""

import json
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch

from hardware_profiles.documents import validated
from sim_bridge.surrogate.document import CARD_KEY, MAX_BYTES, Card, card_text
from sim_bridge.surrogate.network import Weights, weight_shapes
from twinloop_io.files import read_start
from twinloop_types.errors import InputError

_AGAIN = "Copy it again, or make another with `twinloop surrogate train`."
_MOST_WEIGHT = 1e4


@dataclass(frozen=True, eq=False)
class Surrogate:
    card: Card
    weights: Weights


def surrogate_bytes(surrogate: Surrogate) -> bytes:
    weights = {name: each.float().cpu().contiguous() for name, each in surrogate.weights.items()}
    card = surrogate.card.model_dump_json(exclude_none=True)
    return safetensors.torch.save(weights, {CARD_KEY: card})


def read_surrogate(path: Path, content: bytes | None = None) -> Surrogate:
    """Given `content`, such as from a pack, `path` only names it."""
    content = read_start(path, MAX_BYTES) if content is None else content
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES >> 20} MiB. Is it a surrogate?")
    card = _card(path, content)
    try:
        weights = safetensors.torch.load(content)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path}: its weights are cut short or damaged. {_AGAIN}") from error
    shapes = weight_shapes()
    for name in sorted(shapes.keys() | weights.keys()):
        if name not in weights or tuple(weights[name].shape) != shapes.get(name):
            raise InputError(f"{path}: the weights {name!r:.60} do not fit the network. {_AGAIN}")
        if weights[name].dtype != torch.float32 or not (weights[name].abs() < _MOST_WEIGHT).all():
            raise InputError(f"{path}: the weights {name!r} are not usable numbers. {_AGAIN}")
    return Surrogate(card, weights)


def _card(path: Path, content: bytes) -> Card:
    try:
        values = json.loads(card_text(content) or "")
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise InputError(
            f"{path}: not a surrogate. Give a file that `twinloop surrogate train` wrote."
        )
    if values.get("format") not in range(1, Card.NEWEST_FORMAT + 1):
        raise InputError(
            f"{path}: format is {values.get('format')!r:.20}; this twinloop reads formats 1 to "
            f"{Card.NEWEST_FORMAT}. Upgrade twinloop if the file is newer."
        )
    card = validated(values, Card, lambda _: str(path))
    if card.calibration.digest() != card.calibration_digest:
        raise InputError(f"{path}: its calibration is not the one that taught it. {_AGAIN}")
    return card
