"""Message passing, from a step's graph to each body's accelerations.

Edges and nodes carry features that do not change with the frame. From them each face-to-face edge
decides how it answers: the velocity that it seeks, its friction, and how fast it corrects itself.
Its message is then an impulse, which goes equal and opposite to the two objects' centres and comes
back as the velocity of its nearest points. So momentum is conserved, a contact never pulls, and
nothing depends on where a scene lies or which way it faces.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import torch
from torch.nn.functional import embedding_bag, linear, silu

from sim_bridge.batch.interface import Tensor
from sim_bridge.surrogate.graph import Graph
from sim_bridge.surrogate.motion import STEP_S

Weights: TypeAlias = Mapping[str, Tensor]

_ROUNDS, _EXCHANGES = 4, 3
"""Of features; and in each, of impulses."""
_EDGE, _HIDDEN, _NODE = 32, 64, 12
_FIXED_FEATURES, _ROUND_FEATURES, _ANSWERS = 14, 8, 11
_SLOW_M_S = 0.03
_CREEP_M_S = 0.001
"""Rounds off the tip of every norm."""


def weight_shapes() -> dict[str, tuple[int, ...]]:
    layers = {"encode in": (_HIDDEN, _FIXED_FEATURES), "encode out": (_EDGE, _HIDDEN)}
    for number in range(_ROUNDS):
        layers |= {
            f"{number} to faces": (_NODE, _EDGE),
            f"{number} object": (_NODE, _NODE),
            f"{number} vertex": (_NODE, 2 * _NODE),
            f"{number} edge in": (_HIDDEN, _EDGE + _NODE + _ROUND_FEATURES),
            f"{number} edge out": (_EDGE, _HIDDEN),
            f"{number} answer": (_ANSWERS, _EDGE),
            f"{number} table answer": (_ANSWERS, _EDGE),
        }
    layers |= {"timing in": (_EDGE, _EDGE + _ROUND_FEATURES), "timing answer": (2, _EDGE)}
    biases = {f"{name} bias": shape[:1] for name, shape in layers.items()}
    return {**layers, **biases, "log table friction": (1,), "lead": (1,)}


def untrained(seed: int) -> dict[str, Tensor]:
    """Its contacts are dead, with a friction of 0.4 on the table."""
    random, weights = torch.Generator().manual_seed(seed), {}
    for name, shape in weight_shapes().items():
        drawn = len(shape) == 2 and not name.endswith("answer")
        weights[name] = torch.randn(shape, generator=random) * (drawn / math.sqrt(shape[-1]))
    return weights | {"log table friction": torch.tensor([math.log(0.4)])}


def lead(weights: Weights) -> Tensor:
    """The share of a step's steady change in velocity that shows in its travel: about a half."""
    return torch.sigmoid(weights["lead"])


def pass_messages(
    weights: Weights, graph: Graph, twists: Tensor, unhindered: Tensor
) -> tuple[Tensor, Tensor]:
    """What contact adds to each twist: by the step's end, and on average over it.

    `unhindered` is what the twists would become with no contact. All have shape (6, bodies).
    """
    start = _Start.of(graph, twists, unhindered)
    edges = _layer(weights, "encode out", silu(_layer(weights, "encode in", start.features)))
    nodes = edges.new_zeros(*graph.is_vertex.shape[:2], _NODE)
    friction = graph.friction * torch.exp(graph.on_table * weights["log table friction"])
    impulses = before = torch.zeros_like(start.free_m_s)
    kicks, added_m_s = torch.zeros_like(twists), torch.zeros_like(impulses)
    for number in range(_ROUNDS):
        nodes, heard = _update_nodes(weights, number, graph, edges, nodes)
        seen = torch.cat([edges, heard, start.progress(impulses, added_m_s)], 1)
        hidden = silu(_layer(weights, f"{number} edge in", seen))
        edges = edges + _layer(weights, f"{number} edge out", hidden)
        answers = _layer(weights, f"{number} answer", edges)
        answers = answers + graph.on_table[:, None] * _layer(
            weights, f"{number} table answer", edges
        )
        wanted_m_s, gains, grip, carry = start.read(answers)
        limit = friction * grip
        for _ in range(_EXCHANGES):
            carried = torch.addcmul(impulses, carry, impulses - before)
            before, impulses = impulses, torch.addcmul(carried, gains, wanted_m_s - added_m_s)
            impulses = _in_cone(impulses, limit)
            kicks = graph.kicks(impulses)
            added_m_s = graph.velocities_m_s(kicks)
    seen = torch.cat([edges, start.progress(impulses, added_m_s)], 1)
    early = _layer(weights, "timing answer", silu(_layer(weights, "timing in", seen)))
    return kicks, graph.kicks(impulses * torch.sigmoid(early.T[[0, 1, 1]] + weights["lead"]))


def _layer(weights: Weights, name: str, values: Tensor) -> Tensor:
    return linear(values, weights[name], weights[f"{name} bias"])


def _update_nodes(
    weights: Weights, number: int, graph: Graph, edges: Tensor, nodes: Tensor
) -> tuple[Tensor, Tensor]:
    """Face to mesh, mesh to object, object and mesh to mesh; and what each face then hears."""
    told = _layer(weights, f"{number} to faces", edges) * graph.nearness[:, None]
    told = (graph.weights[..., None] * told[:, None]).view(-1, _NODE)
    corners = graph.corners.view(-1, 1).expand(-1, _NODE)
    nodes = nodes.view(-1, _NODE).scatter_add(0, corners, told).view_as(nodes)
    objects = _layer(weights, f"{number} object", nodes.sum(1) / 4)
    around = torch.cat([nodes, graph.neighbours @ nodes], 2)
    nodes = torch.tanh(_layer(weights, f"{number} vertex", around) + objects[:, None])
    nodes = nodes * graph.is_vertex
    heard = embedding_bag(
        graph.corners, nodes.view(-1, _NODE), mode="sum", per_sample_weights=graph.weights
    )
    return nodes, heard


def _in_cone(impulses: Tensor, friction: Tensor) -> Tensor:
    pressing, rubbing = impulses.split([1, 2])
    pressing = pressing.relu()
    share = friction * pressing * (rubbing.square().sum(0) + 1e-16).rsqrt()
    return torch.cat([pressing, rubbing * share.clamp(max=1)])


def _speed(velocities_m_s: Tensor) -> Tensor:
    return (velocities_m_s.square().sum(0) + _CREEP_M_S**2).sqrt()


def _squashed(speeds_m_s: Tensor) -> Tensor:
    """Linear when slow and nearly a logarithm when fast, so that both creep and impact show."""
    scaled = speeds_m_s / _SLOW_M_S
    return scaled * (1 + scaled.square()).rsqrt().pow(0.75)


class _Start(NamedTuple):
    """What is known of each contact before any impulse."""

    features: Tensor
    first_m_s: Tensor
    free_m_s: Tensor
    """Relative velocities: now, and at the step's end if nothing is in the way."""
    scale_m_s: Tensor
    terms_m_s: Tensor
    """What the velocity that it seeks along its normal is a sum of."""
    plain_m_s: Tensor
    """That velocity, for a dead contact."""
    give: Tensor
    """Velocity for an impulse, along its normal."""
    gains: Tensor
    """Impulse for a velocity, shared out among the contacts of its bodies."""

    @classmethod
    def of(cls, graph: Graph, twists: Tensor, unhindered: Tensor) -> "_Start":
        first_m_s, free_m_s = graph.velocities_m_s(twists), graph.velocities_m_s(unhindered)
        gives = (graph.jacobian * graph.response).view(3, 6, 2, -1).sum(1)
        gives = torch.stack([gives[0], gives[1:].mean(0)])
        ends = graph.bodies[0]
        crowds = twists.new_zeros(twists.shape[1]).scatter_add(0, ends, graph.nearness.repeat(2))
        crowded = (gives * (crowds[ends].view(2, -1).square() + 1).sqrt()).sum(1)
        give, sideways = gives.sum(1)

        gap_m_s, swerve_m_s = graph.gap_m / STEP_S, graph.swerve_m_s2 * STEP_S
        parting_m_s, sliding_m_s = first_m_s[0], _speed(first_m_s[1:])
        scale_m_s = (parting_m_s.square() + gap_m_s.square() + (2 * _SLOW_M_S) ** 2).sqrt()
        speeds_m_s = torch.stack([parting_m_s, gap_m_s, sliding_m_s, swerve_m_s])
        others = [
            parting_m_s / scale_m_s,
            gap_m_s / scale_m_s,
            torch.tanh(gap_m_s / (0.3 * _SLOW_M_S)),
            _squashed(free_m_s[0] - parting_m_s),
            torch.log(give / graph.per_mass),
            torch.log(sideways / give),
            torch.log(crowded[0] / give),
            torch.log(graph.friction),
            graph.on_table,
            graph.driven,
        ]
        terms = [scale_m_s, parting_m_s, gap_m_s, 0.3 * graph.friction * sliding_m_s, swerve_m_s]
        return cls(
            features=torch.cat([_squashed(speeds_m_s), torch.stack(others)]).T,
            first_m_s=first_m_s,
            free_m_s=free_m_s,
            scale_m_s=scale_m_s,
            terms_m_s=0.3 * torch.stack(terms),
            plain_m_s=-0.65 * gap_m_s - 0.35 * _speed(gap_m_s[None]),
            give=give,
            gains=graph.nearness / crowded,
        )

    def progress(self, impulses: Tensor, added_m_s: Tensor) -> Tensor:
        """Features of how far the exchange of impulses has got."""
        last_m_s, kicks_m_s = self.free_m_s + added_m_s, impulses * self.give
        sliding_m_s, rubbing_m_s = _speed(last_m_s[1:]), _speed(kicks_m_s[1:])
        way = last_m_s[1:] / sliding_m_s
        speeds_m_s = torch.stack([last_m_s[0], sliding_m_s, kicks_m_s[0], rubbing_m_s])
        shares = [
            torch.tanh(last_m_s[0] / self.scale_m_s),
            rubbing_m_s / (kicks_m_s[0] + rubbing_m_s + 0.1 * _SLOW_M_S),
            (way * kicks_m_s[1:]).sum(0) / rubbing_m_s,
            _squashed((way * self.first_m_s[1:]).sum(0)),
        ]
        return torch.cat([_squashed(speeds_m_s), torch.stack(shares)]).T

    def read(self, answers: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The velocity to add; the gains; a factor on friction; how much of a change to repeat."""
        mix, gains, grip, carry, creep = answers.T.split([5, 2, 1, 2, 1])
        normal_m_s = self.plain_m_s + (mix * self.terms_m_s).sum(0, keepdim=True)
        sought_m_s = torch.cat([normal_m_s, 0.1 * creep * self.first_m_s[1:]])
        return (
            sought_m_s - self.free_m_s,
            (self.gains * 6 * torch.sigmoid(gains - 1))[[0, 1, 1]],
            torch.exp(0.5 * torch.tanh(0.5 * grip)),
            torch.sigmoid(carry - 0.5)[[0, 1, 1]],
        )
