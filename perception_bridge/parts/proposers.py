"""A user's own segmenter or pose estimator, which says where the search should try."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from perception_bridge.parts.model import Model
from perception_bridge.parts.view import View
from twinloop_io.plug_ins import offer
from twinloop_types.geometry import Mask, Pose
from twinloop_types.images import RgbdFrame
from twinloop_types.shapes import Surface

MOST_PROPOSALS = 32


class Proposer:
    """Derive from it, and offer the class as an entry point of `twinloop.proposers`.

    Override either method, or both. What they give is refined and verified like any other guess.
    """

    def masks(self, frame: RgbdFrame, surface: Surface) -> Sequence[Mask] | None:
        """Boolean images that may each hold the part. Only those are searched; with None, all."""
        return None

    def poses(self, frame: RgbdFrame, surface: Surface) -> Sequence[Pose]:
        """Of the mesh's frame, in the optical frame."""
        return ()


@dataclass(frozen=True, eq=False)
class Proposals:
    masks: Sequence[Mask] | None = None
    """Of the view's size."""
    poses: Sequence[Pose] = ()
    """Of the model, in the cell."""


@cache
def proposer_named(name: str) -> Proposer:
    """Raises ValueError. It is made once, so it may load its weights as it starts."""
    kind = offer("proposers", name).load(Proposer)
    try:
        return kind()
    except (Exception, SystemExit) as error:
        raise ValueError(f"the proposer {name} raised {error!r:.300} as it started") from error


def proposals_of(name: str, frame: RgbdFrame, view: View, model: Model) -> Proposals:
    """Raises ValueError, with the cause, if it fails or gives anything else than it should."""
    if not name:
        return Proposals()
    proposer = proposer_named(name)
    surface = Surface(model.entity_from_model.apply(model.surface.vertices_m), model.surface.faces)
    try:
        masks, poses = proposer.masks(frame, surface), [*proposer.poses(frame, surface)]
        masks = None if masks is None else [np.asarray(each, bool) for each in masks]
    except (Exception, SystemExit) as error:
        raise ValueError(f"the proposer {name} raised {error!r:.300}") from error
    if any(each.shape != frame.depth_mm.shape for each in masks or ()):
        raise ValueError(f"the proposer {name} gave a mask that is not {frame.intrinsics.size}")
    if not all(map(_is_pose, poses)):
        raise ValueError(f"the proposer {name} gave something that is not a finite twinloop.Pose")
    size = view.depth_m.shape[::-1]
    masks = masks and [
        cv2.resize(each.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST) > 0
        for each in masks[:MOST_PROPOSALS]
    ]
    placed = (view.cell_from_camera @ each @ model.entity_from_model for each in poses)
    return Proposals(masks, [*placed][:MOST_PROPOSALS])


def _is_pose(pose: object) -> bool:
    return (
        isinstance(pose, Pose)
        and (np.shape(pose.position_m), np.shape(pose.rotation)) == ((3,), (3, 3))
        and bool(np.isfinite(pose.position_m).all())
        and np.allclose(np.dot(pose.rotation, np.transpose(pose.rotation)), np.eye(3), atol=1e-3)
        and np.linalg.det(pose.rotation) > 0
    )
