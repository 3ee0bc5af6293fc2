"""Runs a LeRobot checkpoint. It is a script for LeRobot's own environment, which has no twinloop.

Each message on its pipes is a length and then safetensors. Text goes as bytes.
"""

import json
import os
import sys
from typing import Any, BinaryIO

import numpy as np
from safetensors.numpy import load, save

TEXT = "text"
_LENGTH_BYTES = 8


def send(pipe: BinaryIO, tensors: dict[str, np.ndarray], text: str = "") -> None:
    content = save({**tensors, TEXT: np.frombuffer(text.encode(), np.uint8)})
    pipe.write(len(content).to_bytes(_LENGTH_BYTES, "little") + content)
    pipe.flush()


def receive(pipe: BinaryIO) -> tuple[dict[str, np.ndarray], str]:
    if not (length := int.from_bytes(pipe.read(_LENGTH_BYTES), "little")):
        raise EOFError
    tensors = load(pipe.read(length))
    return tensors, tensors.pop(TEXT).tobytes().decode()


class Checkpoint:
    def __init__(self, folder: str, device: str) -> None:
        import torch
        from lerobot.configs.policies import PreTrainedConfig
        from lerobot.policies.factory import get_policy_class, make_pre_post_processors

        torch.load = _never_unpickle
        self._config = config = PreTrainedConfig.from_pretrained(folder)
        config.device = device
        if getattr(config, "pretrained_backbone_weights", None):  # A pickle, and then overwritten.
            config.pretrained_backbone_weights = None
        if getattr(config, "temporal_ensemble_coeff", None) is not None:  # It would give one row.
            config.temporal_ensemble_coeff, config.n_action_steps = None, config.chunk_size
        kind = get_policy_class(config.type)
        self._policy = kind.from_pretrained(folder, config=config, strict=True)
        self._before, self._after = make_pre_post_processors(
            config, folder, preprocessor_overrides={"device_processor": {"device": device}}
        )
        self._require_statistics(self._before, config.input_features)
        self._require_statistics(self._after, config.output_features)

    def act(self, tensors: dict[str, np.ndarray], prompt: str) -> np.ndarray:
        import torch

        batch: dict[str, Any] = {
            key: torch.from_numpy(each.copy()) for key, each in tensors.items()
        }
        batch = self._before(batch | {"task": prompt})
        self._policy.reset()
        with torch.inference_mode():  # The first call fills its queue, and the rest empty it.
            rows = [
                self._policy.select_action(dict(batch)) for _ in range(self._config.n_action_steps)
            ]
            return np.ascontiguousarray(self._after(torch.cat(rows)).float().cpu().numpy())

    def _require_statistics(self, pipeline: Any, features: dict[str, Any]) -> None:
        """LeRobot passes on, unchanged and unremarked, whatever it has no statistics for."""
        known = {key for step in pipeline.steps for key in getattr(step, "stats", None) or ()}
        for key, feature in features.items():
            mode = self._config.normalization_mapping.get(feature.type)
            if mode not in (None, "IDENTITY") and key not in known:
                raise ValueError(f"its normalization of {key} is missing")


def _never_unpickle(*_: object, **__: object) -> Any:
    raise ValueError("it would unpickle a file")


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # LeRobot prints.
    try:
        checkpoint = Checkpoint(*sys.argv[1:])
    except Exception as error:
        return send(replies, {}, json.dumps({"error": f"{type(error).__name__}: {error}"}))
    send(replies, {}, json.dumps({"lerobot": sys.modules["lerobot"].__version__}))
    while True:
        try:
            tensors, prompt = receive(sys.stdin.buffer)
            send(replies, {"actions": checkpoint.act(tensors, prompt)})
        except EOFError:
            return None
        except Exception as error:
            send(replies, {}, f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
