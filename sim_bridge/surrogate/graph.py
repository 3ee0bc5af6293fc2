"""One step's graph, with a gradient: the pairs are held fixed, and their nearest points move.

A nearest point is taken as fixed in its body, so its derivative by the body's pose is the contact
Jacobian. A first-order term adds its sliding over both faces. Per-contact values are by columns,
which torch handles several times faster than short rows.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch.linalg import cross

from sim_bridge.batch.interface import Tensor
from sim_bridge.surrogate.motion import Motion, as_tensor
from sim_bridge.surrogate.proximity import AHEAD_S, MARGIN_M, Contacts
from sim_bridge.surrogate.solids import Bodies


class Graph(NamedTuple):
    """A contact's three directions are its normal and two tangents."""

    neighbours: Tensor
    """Mesh to mesh."""
    is_vertex: Tensor
    """Object to mesh."""
    corners: Tensor
    weights: Tensor
    """Face to face: six vertices, three of each body."""
    bodies: Tensor
    """Shape (6, 2 x contacts): whose twist each column of `jacobian` takes."""
    jacobian: Tensor
    """Shape (3, 12, contacts): from the two bodies' twists to their relative velocity."""
    response: Tensor
    """The same shape: from an impulse to the change in those twists."""
    gap_m: Tensor
    swerve_m_s2: Tensor
    """The acceleration along the normal that spinning alone gives."""
    nearness: Tensor
    """Falls smoothly to 0 at the threshold, so that a pair's coming or going changes nothing."""
    per_mass: Tensor
    friction: Tensor
    on_table: Tensor
    driven: Tensor

    def velocities_m_s(self, twists: Tensor) -> Tensor:
        """`twists` has shape (6, bodies)."""
        return (self.jacobian * twists.gather(1, self.bodies).view(12, -1)).sum(1)

    def kicks(self, impulses: Tensor) -> Tensor:
        """The change in each body's twist: equal and opposite on the two that meet."""
        each = (self.response * impulses[:, None]).sum(0).view(6, -1)
        return each.new_zeros(6, len(self.is_vertex)).scatter_add(1, self.bodies, each)


def build_graph(bodies: Bodies, motion: Motion, contacts: Contacts, per_inertia: Tensor) -> Graph:
    """`per_inertia` is in the table's frame."""
    like, pair, count = motion.position_m, contacts.bodies, len(contacts.bodies)
    device = like.device
    ends = torch.as_tensor(pair, device=device)
    owners = torch.as_tensor(np.take_along_axis(pair, contacts.span_sides, 1), device=device)
    corners_m = as_tensor(bodies.vertices_m[pair[..., None], contacts.corners], like)
    centres_m, rotations = _rows(motion.position_m, ends), _rows(motion.rotation, ends)
    spins_rad_s, weights = _rows(motion.spin_rad_s, ends), as_tensor(contacts.weights, like)
    along, other = _turned(_rows(motion.rotation, owners), as_tensor(contacts.spans, like)).unbind(
        1
    )
    normal = torch.nn.functional.normalize(cross(along, other), dim=1)
    frame = torch.stack([normal, along, cross(normal, along)], 1)

    def nearest(weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        first_m, second_m = (centres_m + _turned(rotations, _turned(corners_m.mT, weights))).unbind(
            1
        )
        return first_m, second_m, (normal * (first_m - second_m)).sum(1)

    first_m, second_m, gap_m = nearest(weights)
    if gap_m.requires_grad:
        aside_m = second_m - first_m + gap_m[:, None] * normal
        weights = weights + _turned(
            as_tensor(contacts.slide, like), (aside_m - aside_m.detach())[:, None]
        )
        first_m, _, gap_m = nearest(weights)
    arms_m = torch.stack([first_m, first_m - gap_m[:, None] * normal], 1) - centres_m

    pushes = torch.stack([frame, -frame], 1)
    turns = cross(arms_m[:, :, None].expand_as(pushes), pushes)
    per_mass = as_tensor(bodies.per_mass[pair], like)
    moves = pushes * per_mass[..., None, None], turns @ _rows(per_inertia, ends)
    jacobian, response = (
        torch.cat(parts, 3).permute(2, 3, 1, 0).reshape(3, 12, count)
        for parts in ((pushes, turns), moves)
    )
    swerves_m_s2 = cross(spins_rad_s, cross(spins_rad_s, arms_m))
    velocities_m_s = _rows(motion.velocity_m_s, ends) + cross(spins_rad_s, arms_m)
    parting_m_s = (velocities_m_s * pushes[:, :, 0]).sum((1, 2))
    ahead = ((gap_m + AHEAD_S * parting_m_s.clamp(max=0)) / MARGIN_M).clamp(0, 1)

    corners = pair[..., None] * bodies.is_vertex.shape[1] + contacts.corners
    return Graph(
        neighbours=as_tensor(bodies.neighbours, like),
        is_vertex=as_tensor(bodies.is_vertex[..., None], like),
        corners=torch.as_tensor(corners.reshape(count, 6), device=device),
        weights=weights.reshape(count, 6),
        bodies=ends.T.reshape(1, -1).expand(6, -1),
        jacobian=jacobian,
        response=response,
        gap_m=gap_m,
        swerve_m_s2=(swerves_m_s2 * pushes[:, :, 0]).sum((1, 2)),
        nearness=1 - ahead**2 * (3 - 2 * ahead),
        per_mass=per_mass.sum(1),
        friction=as_tensor(np.where(pair[:, 1] == 0, 1, bodies.friction[pair].max(axis=1)), like),
        on_table=as_tensor(pair[:, 1] == 0, like),
        driven=as_tensor(bodies.driven[pair].any(axis=1), like),
    )


def _rows(values: Tensor, rows: Tensor) -> Tensor:
    return values.index_select(0, rows.reshape(-1)).unflatten(0, rows.shape)


def _turned(matrices: Tensor, vectors: Tensor) -> Tensor:
    return (matrices * vectors[..., None, :]).sum(-1)
