"""A trained policy's pack."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from skill_executor.packs.bundle import Bundle, build
from skill_executor.packs.members import PACK_FILE
from twinloop_learning.network import Network
from twinloop_learning.recipes import POLICY, Json
from twinloop_types.seeds import merged, seeds_from, spelled

RECORD_FILE, EVALUATION_FILE = "training.json", "evidence/evaluation.csv"
_FORMAT, _MODEL_FILE = 1, "policy.onnx"


def pack_of(outline: Json, network: Network, seeds: Iterable[range], record: Json) -> Bundle:
    """`seeds` join those that no campaign may use."""
    tuned_on = outline.get("tuned_on", {})
    spent = merged([*map(seeds_from, tuned_on.get("seeds", [])), *seeds])
    conventions = network.policy.model_dump(mode="json", exclude_defaults=True)
    pack = outline | {
        "tuned_on": tuned_on | {"seeds": [*map(spelled, spent)]},
        "policies": {POLICY: conventions | {"weights": _MODEL_FILE}},
    }
    files = {
        PACK_FILE: yaml.safe_dump(
            pack, sort_keys=False, default_flow_style=None, width=100
        ).encode(),
        _MODEL_FILE: network.onnx,
        RECORD_FILE: json.dumps({"format": _FORMAT, **record}, indent=1).encode(),
    }
    return build(outline["name"], files)


def with_evaluation(bundle: Bundle, trials: Iterable[Mapping[str, Any]]) -> Bundle:
    """Beside the certificates, where it leaves the pack hash as it was when it was evaluated."""
    rows = [f"{each['seed']},{int(each['success'])}\n" for each in trials]
    content = "".join(["seed,success\n", *rows]).encode()
    return build(bundle.pack.name, {**bundle.files, EVALUATION_FILE: content})
