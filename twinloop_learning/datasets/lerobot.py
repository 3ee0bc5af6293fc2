"""Writes LeRobot's data set format, version 3, with each image in its row."""

import io
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from skill_executor.policies.channels import size_of
from skill_executor.policies.schema import Channel, Policy
from twinloop_learning.datasets.episodes import ACTION, Episode

_DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_FILES_A_CHUNK, _JPEG_QUALITY = 1000, 95
_QUANTILES = (1, 10, 50, 90, 99)
_SAMPLED = 997
"""Every so many pixels count in an image's statistics."""
_LEAST_STD = 1e-3
"""A joint that never moves would otherwise have its noise blown up."""
_TASK_INDEX = "__index_level_0__"


def write_dataset(
    folder: Path, episodes: Iterable[Episode], policy: Policy, joints: Sequence[str], robot: str
) -> dict[str, Any]:
    """Returns its info.json. Each episode has a file of its own."""
    rows: list[dict[str, Any]] = []
    samples: dict[str, list[np.ndarray]] = defaultdict(list)
    shapes: dict[str, tuple[int, ...]] = {}
    total = 0
    for number, episode in enumerate(episodes):
        columns: dict[str, list[Any]] = defaultdict(list)
        for frame in episode.frames:
            for key, values in frame.items():
                shapes[key], is_image = values.shape, values.ndim == 3
                samples[key].append(
                    values.reshape(-1, 3)[::_SAMPLED] / 255 if is_image else values[None]
                )
                columns[key].append(_jpeg(values) if is_image else values)
        places = np.arange(length := len(columns[ACTION]))
        table = {key: _column(each) for key, each in columns.items()} | {
            "timestamp": (places / policy.rate_hz).astype(np.float32),
            "frame_index": places,
            "episode_index": np.full(length, number),
            "index": total + places,
            "task_index": 0 * places,
        }
        chunk, file = divmod(number, _FILES_A_CHUNK)
        _write(folder / _DATA.format(chunk_index=chunk, file_index=file), pa.table(table))
        rows.append(
            {"episode_index": number, "tasks": [policy.prompt], "length": length}
            | {"data/chunk_index": chunk, "data/file_index": file}
            | {"dataset_from_index": total, "dataset_to_index": total + length}
            | {"meta/episodes/chunk_index": 0, "meta/episodes/file_index": 0}
        )
        total += length
    _write(folder / "meta/episodes/chunk-000/file-000.parquet", pa.Table.from_pylist(rows))
    _write(folder / "meta/tasks.parquet", _tasks(policy.prompt or ""))
    info = {
        "codebase_version": "v3.0",
        "robot_type": robot,
        "total_episodes": len(rows),
        "total_frames": total,
        "total_tasks": 1,
        "chunks_size": _FILES_A_CHUNK,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "fps": int(policy.rate_hz),
        "splits": {"train": f"0:{len(rows)}"},
        "data_path": _DATA,
        "video_path": None,
        "features": _features(shapes, policy, joints),
    }
    statistics = {key: _statistics(each, len(shapes[key]) == 3) for key, each in samples.items()}
    for name, document in (("info", info), ("stats", statistics)):
        (folder / f"meta/{name}.json").write_text(json.dumps(document, indent=1))
    return info


def _jpeg(rgb: np.ndarray) -> dict[str, Any]:
    Image.fromarray(rgb).save(file := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY, subsampling=0)
    return {"bytes": file.getvalue(), "path": None}


def _column(values: list[Any]) -> Any:
    if isinstance(values[0], dict):
        return pa.array(values, pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    flat, width = pa.array(np.concatenate(values)), len(values[0])
    return flat if width == 1 else pa.FixedSizeListArray.from_arrays(flat, width)


def _tasks(task: str) -> Any:
    """LeRobot reads it with pandas, and takes each task's text from the index."""
    index = {
        "name": None,
        "field_name": _TASK_INDEX,
        "pandas_type": "unicode",
        "numpy_type": "object",
    }
    pandas = {"index_columns": [_TASK_INDEX], "columns": [index | {"metadata": None}]}
    return pa.table(
        {"task_index": [0], _TASK_INDEX: [task]}, metadata={"pandas": json.dumps(pandas)}
    )


def _features(
    shapes: dict[str, tuple[int, ...]], policy: Policy, joints: Sequence[str]
) -> dict[str, Any]:
    def names(channel: Channel) -> Sequence[str]:
        if channel.name == "joints":
            return channel.joints or joints
        size = size_of(channel, len(joints))
        return [channel.name] if size == 1 else [f"{channel.name}.{n}" for n in range(size)]

    features: dict[str, Any] = {}
    for key, shape in shapes.items():
        channels = (
            policy.action if key == ACTION else [e for e in policy.observation if e.its_key == key]
        )
        own = {"dtype": "float32", "names": [name for each in channels for name in names(each)]}
        image = {"dtype": "image", "names": ["height", "width", "channels"]}
        features[key] = (image if len(shape) == 3 else own) | {"shape": shape}
    for key in ("timestamp", "frame_index", "episode_index", "index", "task_index"):
        kind = "float32" if key == "timestamp" else "int64"
        features[key] = {"dtype": kind, "shape": [1], "names": None}
    return features


def _statistics(samples: list[np.ndarray], is_image: bool) -> dict[str, Any]:
    values = np.concatenate(samples).astype(float)
    found = {"min": values.min(0), "max": values.max(0), "mean": values.mean(0)}
    found["std"] = values.std(0).clip(_LEAST_STD)
    found |= {f"q{each:02d}": np.percentile(values, each, 0) for each in _QUANTILES}
    shape = (3, 1, 1) if is_image else (-1,)
    return {k: v.reshape(shape).tolist() for k, v in found.items()} | {"count": [len(samples)]}


def _write(path: Path, table: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)
