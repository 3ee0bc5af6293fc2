"""A LeRobot checkpoint as a policy, run in a process of LeRobot's own environment."""

import json
import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from hardware_profiles.documents import read_text
from qualification.ledger.files import file_hash
from twinloop_learning import lerobot_worker
from twinloop_types.errors import InputError

TYPES = ("act", "diffusion", "smolvla", "pi0", "pi05")
"""Others run code that they download."""
_PIPELINES = ("policy_preprocessor.json", "policy_postprocessor.json")
_WEIGHTS = "model.safetensors"


def checkpoint_in(path: Path) -> Path:
    """It may be given by a training run's folder."""
    for folder in (path, path / "pretrained_model", path / "checkpoints/last/pretrained_model"):
        if (folder / "config.json").is_file():
            return folder
    raise InputError(f"{path}: it has no config.json. Give a LeRobot checkpoint's folder.")


def described(folder: Path) -> dict[str, Any]:
    """What its server says of itself. Refuses one that is not only data, or is not whole."""
    if not (folder / _WEIGHTS).is_file():
        raise InputError(f"{folder}: no {_WEIGHTS}, and no pickle is read. Save it as safetensors.")
    for name in _PIPELINES:
        if not (folder / name).is_file():
            raise InputError(
                f"{folder}: no {name}, so its normalization is missing. Copy the whole checkpoint, "
                "or convert an old one with LeRobot's migrate_policy_normalization."
            )
    try:
        config, *pipelines = (
            json.loads(read_text(folder / n)) for n in ("config.json", *_PIPELINES)
        )
        steps = [step for each in pipelines for step in each["steps"]]
        files = [_WEIGHTS, "config.json", *_PIPELINES]
        files += [Path(step["state_file"]).name for step in steps if "state_file" in step]
        inputs = {key: [*map(int, each["shape"])] for key, each in config["input_features"].items()}
        kind, history = config["type"], int(config.get("n_obs_steps", 1))
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{folder}: its JSON is damaged ({error!r:.200}). Copy it again."
        ) from error
    for fine, cause in (
        (kind in TYPES, f"it is a {kind!r:.40}; serve one of {', '.join(TYPES)}"),
        (
            all("registry_name" in each for each in steps),
            "a processor imports code; use LeRobot's own",
        ),
        (
            history == 1,
            "it needs earlier frames, which a chunk's request lacks; train with n_obs_steps=1",
        ),
        (
            all((folder / name).is_file() for name in files),
            "its normalization is missing; copy it whole",
        ),
    ):
        if not fine:
            raise InputError(f"{folder}: {cause}.")
    return {"type": kind, "inputs": inputs, "sha256": {n: file_hash(folder / n) for n in files}}


class LeRobotPolicy:
    def __init__(self, process: "subprocess.Popen[bytes]", about: dict[str, Any]) -> None:
        self._to, self._from = cast(BinaryIO, process.stdin), cast(BinaryIO, process.stdout)
        self.about, self._turn, self._process = about, threading.Lock(), process

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def __call__(self, observation: dict[str, Any]) -> np.ndarray:
        """Raises ValueError."""
        tensors = {
            key: _fed(key, observation.get(key), shape)
            for key, shape in self.about["inputs"].items()
        }
        with self._turn:
            try:
                lerobot_worker.send(self._to, tensors, str(observation.get("prompt", "")))
                reply, error = lerobot_worker.receive(self._from)
            except (EOFError, OSError) as ended:
                raise ValueError("LeRobot's process has ended") from ended
        if error:
            raise ValueError(error)
        return reply["actions"]


def _fed(key: str, given: object, shape: list[int]) -> np.ndarray:
    """LeRobot takes images by channel, from 0 to 1."""
    if not isinstance(given, np.ndarray):
        raise ValueError(f"the checkpoint needs {key}; give an observation that `key`")
    if given.dtype == np.uint8 and given.ndim == 3:
        given = given.transpose(2, 0, 1) / 255
    if [*given.shape] != shape:
        raise ValueError(f"the checkpoint takes {key} in the shape {shape}, and not {given.shape}")
    return np.ascontiguousarray(given, np.float32)


@contextmanager
def running(path: Path, python: str, device: str) -> Iterator[LeRobotPolicy]:
    about = described(folder := checkpoint_in(path))
    command = [python, "-I", lerobot_worker.__file__, str(folder.absolute()), device]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    remedy = "Give --python the interpreter of an environment that has LeRobot."
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=offline,
            start_new_session=True,
        )
    except OSError as error:
        raise InputError(f"{python}: {error.strerror}. {remedy}") from error
    with process:
        try:
            try:
                started = json.loads(lerobot_worker.receive(cast(BinaryIO, process.stdout))[1])
            except EOFError as error:
                raise InputError(f"{python} ended at once. {remedy}") from error
            if why := started.get("error"):
                remedy = remedy if why.startswith("ModuleNotFound") else "Check the checkpoint."
                raise InputError(f"{folder}: LeRobot cannot load it: {why:.500}. {remedy}")
            policy = LeRobotPolicy(process, about | started)
            policy({key: np.zeros(shape) for key, shape in about["inputs"].items()})  # It warms up.
            yield policy
        finally:
            process.kill()
