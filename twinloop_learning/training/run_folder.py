"""A training run on disk: its settings, each round, the checkpoint and the evaluation."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from skill_executor.packs.bundle import Bundle
from skill_executor.packs.library import open_bundle
from twinloop_io.files import writable_folder, write_atomically
from twinloop_learning.network import Network
from twinloop_learning.practice.arena import Snapshot
from twinloop_learning.training.trainer import Round, Trainer
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array

FORMAT = 1
_SNAPSHOT_ARRAYS = ("state", "setpoint_rad", "late_rope_m")

Json = dict[str, Any]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._checkpoint = path, path / "checkpoint.safetensors"

    def read(self, name: str) -> Json | None:
        path = self.path / f"{name}.json"
        if not path.exists():
            return None
        try:
            document = json.loads(path.read_bytes())
            return self._of_known_format(path, document)
        except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
            raise self._damaged(path) from error

    def write(self, name: str, document: Json) -> None:
        text = json.dumps({"format": FORMAT, **document}, indent=1)
        write_atomically(self.path / f"{name}.json", text.encode())

    def pack(self, name: str) -> Bundle | None:
        path = self.path / f"{name}.zip"
        return open_bundle(str(path)) if path.is_file() else None

    def round(self, number: int) -> Json:
        if "starts" not in (record := self.read(name := _round_name(number)) or {}):
            raise self._damaged(self.path / f"{name}.json")
        return record

    def keep(self, done: Round, trainer: Trainer) -> None:
        """The checkpoint is last, so a round that it does not count is simply played again."""
        name = _round_name(number := done.record["round"])
        _save(self.path / f"{name}.safetensors", done.tensors, {})
        self.write(name, done.record)
        learner, scheduler = trainer.learner, trainer.scheduler
        starts = {"boundary": scheduler.boundary, "recovery": scheduler.recovery}
        tensors = {f"network/{name}": each for name, each in learner.network.weights.items()}
        tensors |= {f"memory/{name}": each for name, each in learner.memory.items()}
        tensors |= {
            f"{kind}/{index}.{name}": getattr(snapshot, name)
            for kind, snapshots in starts.items()
            for index, snapshot in enumerate(snapshots)
            for name in _SNAPSHOT_ARRAYS
        }
        seeds = {kind: [each.seed for each in snapshots] for kind, snapshots in starts.items()}
        state = {"rounds": number, "next_seed": scheduler.unused.start, **seeds}
        _save(self._checkpoint, tensors, state)

    def restore(self, trainer: Trainer) -> int:
        """Returns how many rounds have been played."""
        if not self._checkpoint.exists():
            return 0
        try:
            with safe_open(self._checkpoint, "numpy") as file:  # type: ignore[no-untyped-call,unused-ignore]
                state = self._of_known_format(
                    self._checkpoint, json.loads(file.metadata()["state"])
                )
                tensors = {name: file.get_tensor(name).astype(float) for name in file.keys()}  # noqa: SIM118
            place, policy = str(self._checkpoint), trainer.learner.network.policy
            trainer.learner.network = Network.of(place, policy, _under("network", tensors))
            trainer.learner.memory = _under("memory", tensors)
            scheduler = trainer.scheduler
            scheduler.unused = range(state["next_seed"], scheduler.unused.stop)
            scheduler.boundary, scheduler.recovery = (
                [
                    Snapshot(seed, *(tensors[f"{kind}/{index}.{n}"] for n in _SNAPSHOT_ARRAYS))
                    for index, seed in enumerate(state[kind])
                ]
                for kind in ("boundary", "recovery")
            )
            return int(state["rounds"])
        except (OSError, SafetensorError, ValueError, TypeError, KeyError) as error:
            raise self._damaged(self._checkpoint) from error

    def _of_known_format(self, path: Path, document: Json) -> Json:
        if document["format"] != FORMAT:
            raise InputError(f"{path}: its format is {document['format']!r:.20}. Upgrade twinloop.")
        return document

    def _damaged(self, path: Path) -> InputError:
        return InputError(f"{path}: it is missing or damaged. Restore it, or choose another --out.")


@contextmanager
def run_folder(path: Path) -> Iterator[RunFolder]:
    descriptor = os.open(writable_folder(path), os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(f"{path}: another training is using it. Wait for that.") from error
        yield RunFolder(path)
    finally:
        os.close(descriptor)


def _round_name(number: int) -> str:
    return f"round{number:04}"


def _under(group: str, tensors: dict[str, Array]) -> dict[str, Array]:
    prefix = f"{group}/"
    return {name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)}


def _save(path: Path, tensors: dict[str, Array], state: Json) -> None:
    arrays = {name: np.ascontiguousarray(values) for name, values in tensors.items()}
    metadata = {"state": json.dumps({"format": FORMAT, **state})}
    write_atomically(path, safetensors.numpy.save(arrays, metadata))
