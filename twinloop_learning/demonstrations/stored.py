"""The file of multiplied demonstrations: a NumPy .npz of plain arrays, with a header in JSON."""

import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BaseModel
from scipy.spatial.transform import Rotation

from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.schema import Profile
from twinloop_io.files import write_atomically
from twinloop_learning.demonstrations.demonstration import Demonstration, Track
from twinloop_learning.demonstrations.multiplying import (
    ROPE_EVERY,
    TICK_S,
    Dataset,
    Episode,
    source_of,
)
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose
from twinloop_types.seeds import seeds_from, spelled

FORMAT = 1
SUFFIX = ".npz"
MAX_BYTES = 1 << 30
"""Unpacked."""


class Source(BaseModel):
    name: str
    sha256: str
    seed: int | None


class Header(BaseModel):
    format: int
    task: str = "thread_rope"  # Of the first files, which do not say.
    profile: str
    profile_fingerprint: str
    sources: list[Source]
    seeds_tried: Annotated[str, AfterValidator(lambda text: spelled(seeds_from(text)))]
    kept: list[dict[str, int]]
    """Each one's `seed`, and its `source` as an index."""
    failures: list[dict[str, int | str]]
    """The same, with a `cause` and a `detail`."""


def save(
    path: Path, task: str, profile: Profile, sources: Sequence[Demonstration], dataset: Dataset
) -> None:
    def origin(seed: int) -> dict[str, Any]:
        return {"seed": seed, "source": source_of(seed, len(sources))}

    header = Header(
        format=FORMAT,
        task=task,
        profile=profile.name,
        profile_fingerprint=fingerprint(profile),
        sources=[Source(name=each.name, sha256=each.sha256, seed=each.seed) for each in sources],
        seeds_tried=spelled(dataset.tried),
        kept=[origin(each.seed) for each in dataset.episodes],
        failures=[
            {**origin(seed), "cause": each.cause, "detail": each.detail}
            for seed, each in dataset.failures.items()
        ],
    )
    arrays: dict[str, Any] = {"header": np.frombuffer(header.model_dump_json().encode(), np.uint8)}
    for each in dataset.episodes:
        track, quats = each.track, Rotation.from_matrix(each.track.rotations).as_quat()
        places = each.cell_from_fixture, each.told_cell_from_fixture, each.cell_from_camera
        columns = track.positions_m, quats, track.gaps_m, each.holding
        arrays[f"{each.seed}/tool"] = np.column_stack(columns).astype(np.float32)
        arrays[f"{each.seed}/rope_m"] = each.ropes_m.astype(np.float32)
        arrays[f"{each.seed}/places"] = [[*pose.position_m, *pose.quat_xyzw] for pose in places]
    np.savez_compressed(content := io.BytesIO(), allow_pickle=False, **arrays)
    write_atomically(path, content.getvalue())


def load_header(path: Path) -> Header:
    with _opened(path) as arrays:
        return _header(path, arrays)


def load_episodes(path: Path) -> list[Episode]:
    with _opened(path) as arrays:
        return [_episode(each["seed"], arrays) for each in _header(path, arrays).kept]


def _header(path: Path, arrays: Any) -> Header:
    document = json.loads(arrays["header"].tobytes())
    if document["format"] != FORMAT:
        raise InputError(
            f"{path}: format is {document['format']!r:.20}; this twinloop reads format {FORMAT}. "
            "Upgrade twinloop if the file is newer."
        )
    return Header.model_validate(document)


def _episode(seed: int, arrays: Any) -> Episode:
    tool = _numbers(arrays, f"{seed}/tool", (None, 9))
    ropes_m = _numbers(arrays, f"{seed}/rope_m", (-(-len(tool) // ROPE_EVERY), None, 3))
    places = _numbers(arrays, f"{seed}/places", (3, 7)).tolist()
    fixture, told, camera = (Pose.from_quat(row[:3], row[3:]) for row in places)
    rotations = Rotation.from_quat(tool[:, 3:7]).as_matrix()
    return Episode(
        seed=seed,
        track=Track(TICK_S * np.arange(len(tool)), tool[:, :3], rotations, tool[:, 7]),
        holding=tool[:, 8] > 0,
        ropes_m=ropes_m,
        cell_from_fixture=fixture,
        told_cell_from_fixture=told,
        cell_from_camera=camera,
    )


def _numbers(arrays: Any, name: str, shape: tuple[int | None, ...]) -> Array:
    values: Array = arrays[name].astype(float)
    fits = values.ndim == len(shape) and all(
        size == wanted if wanted else size > 1
        for size, wanted in zip(values.shape, shape, strict=True)
    )
    if not (fits and np.isfinite(values).all()):
        raise ValueError(f"{name} has the wrong shape, or is not finite")
    return values


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path}: it unpacks to over 1 GiB. Multiply fewer at a time.")
        with np.load(path, allow_pickle=False) as arrays:
            yield arrays
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib, NumPy and pydantic each raise their own.
        raise InputError(
            f"{path}: cannot read the demonstrations ({' '.join(str(error).split()):.200}). "
            "Make the file again with `twinloop demos multiply`."
        ) from error
