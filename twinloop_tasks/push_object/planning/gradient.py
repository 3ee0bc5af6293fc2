"""Plans a push by gradient, through the surrogate.

Each iteration pulls the struck cube's x and y back through the whole rollout, to the heading, the
offset and the stroke, and takes a Gauss-Newton step. A few lengths of it are tried side by side.
"""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np
import torch

from sim_bridge.batch.interface import Tensor
from sim_bridge.surrogate.files import Surrogate
from sim_bridge.surrogate.motion import STEP_S, Motion, as_tensor
from sim_bridge.surrogate.network import Weights
from sim_bridge.surrogate.proximity import find_contacts
from sim_bridge.surrogate.scope import beyond_scope
from sim_bridge.surrogate.solids import Solid, box
from sim_bridge.surrogate.stepping import body_drives, roll_out, side_by_side, step
from sim_bridge.twin.rehearsal import UPRIGHT
from twinloop_tasks.push_object.planning.problem import (
    GOOD_ENOUGH_M,
    SETTLE_S,
    SPREAD,
    Plan,
    PlanningError,
    Push,
    PushProblem,
)
from twinloop_types.geometry import Array

MOST_ITERATIONS = 10
_PATIENCE = 2
"""Iterations without a better push."""
_LENGTHS = np.array([1.6, 1.0, 0.6, 0.3])
_DAMPING_M = 0.0003
"""A change of one `SPREAD` that moves the cube by less than this is not worth making."""
_LEAST_M_S, _BRAKING_M_S2 = 0.1, 5.0
"""A slower push is planned at this speed, in fewer steps. It brakes gently, so nothing coasts."""
_STEPS_A_PIECE = 4


def plan(
    surrogate: Surrogate, problem: PushProblem, within_m: float = GOOD_ENOUGH_M
) -> Generator[None, None, Plan]:
    problem = hurried(problem)
    model = PushThrough(surrogate.weights, problem)
    _check(surrogate, problem, model)
    least, most = np.array(problem.bounds)
    pushes, best = np.array([problem.first_guess]), None
    iterations = rollouts = 0
    while True:
        history = yield from model.roll(pushes)
        rollouts += len(pushes)
        stops_m, upright = model.stops_m(pushes, history[-1])
        misses_m = np.linalg.norm(stops_m - problem.target_m, axis=1)
        which = int(np.where(upright, misses_m, np.inf).argmin())
        if not upright[which]:
            break
        if not best or misses_m[which] < best.miss_m:
            push, miss_m = Push(*pushes[which].tolist()), float(misses_m[which])
            best = Plan(push, stops_m[which], miss_m, iterations, rollouts)
        if best.miss_m <= within_m or iterations in (MOST_ITERATIONS, best.iterations + _PATIENCE):
            break
        slopes = yield from model.jacobian(pushes, which, history)
        if not np.isfinite(slopes).all():
            break
        changes = _changes(slopes, problem.target_m - stops_m[which])
        pushes, iterations = np.clip(pushes[which] + changes, least, most), iterations + 1
    if not best:
        raise PlanningError("in the surrogate a cube tips over; push lower, or more slowly")
    return replace(best, iterations=iterations, rollouts=rollouts)


def _changes(slopes: Array, wanted_m: Array) -> Array:
    """Some lengths of the Gauss-Newton step, and the stroke's alone, whose slope is the surest."""

    def solved(spread: Array) -> Array:
        slopes_m = slopes * spread
        damped_m2 = slopes_m @ slopes_m.T + _DAMPING_M**2 * np.eye(2)
        return spread * (np.linalg.solve(damped_m2, wanted_m) @ slopes_m)

    return np.vstack([np.outer(_LENGTHS, solved(SPREAD)), solved(SPREAD * [0, 0, 1])])


def hurried(problem: PushProblem) -> PushProblem:
    return replace(
        problem,
        speed_m_s=max(problem.speed_m_s, _LEAST_M_S),
        acceleration_m_s2=min(problem.acceleration_m_s2, _BRAKING_M_S2 * problem.table_friction),
    )


def _check(surrogate: Surrogate, problem: PushProblem, model: "PushThrough") -> None:
    if problem.table_contact != surrogate.card.calibration.best:
        has = "another" if problem.table_contact else "no"
        raise PlanningError(
            f"the profile has {has} contact calibration, and the surrogate learned from "
            f"{surrogate.card.calibration_digest[:12]}; train one from the profile's"
        )
    fastest = np.zeros((len(model.solids), 13))
    fastest[:-2, 7] = problem.speed_m_s
    if reasons := beyond_scope(surrogate.card.scope, model.solids, fastest):
        raise PlanningError(f"{'; '.join(reasons)}; plan on the twin instead, with push_cubes")


class PushThrough:
    """Pushes side by side, each in its own pusher's frame. A push is a row of three numbers."""

    def __init__(self, weights: Weights, problem: PushProblem) -> None:
        self._weights, self._problem, self._like = weights, problem, weights["lead"]
        self._cubes = problem.first, problem.struck
        fingers = [
            replace(Solid.uniform(box(finger.size_m), 1, problem.finger_friction), driven=True)
            for finger in problem.fingers
        ]
        self.solids = fingers + [
            Solid.uniform(box(cube.size_m), mass_kg, problem.cube_friction)
            for cube, mass_kg in zip(self._cubes, problem.masses_kg, strict=True)
        ]

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def roll(self, pushes: Array) -> Generator[None, None, list[Motion]]:
        """Every step's motion, from the start."""
        bodies, pairs = side_by_side(self.solids, len(pushes))
        longest_s = max(self._problem.duration_s(Push(*each)) for each in pushes)
        numbers = as_tensor(pushes, self._like)
        drives_m_s2 = self._drives_m_s2(numbers, math.ceil((longest_s + SETTLE_S) / STEP_S))
        history = [self._start(numbers)]
        drives_m_s2 = body_drives(bodies, drives_m_s2)
        for motion in roll_out(self._weights, bodies, pairs, history[0], drives_m_s2):
            history.append(motion)
            if len(history) % _STEPS_A_PIECE == 0:
                yield
        return history

    def stops_m(self, pushes: Array, last: Motion) -> tuple[Array, Array]:
        """Where each struck cube is in the cell, and whether both cubes stand as they did."""
        upness = last.arrays().rotation[1:, 2, 2].reshape(len(pushes), -1)
        stops_m = self._in_cell_m(as_tensor(pushes, self._like), last).numpy(force=True)
        return stops_m.astype(float), (upness > UPRIGHT).all(axis=1) & np.isfinite(stops_m).all(1)

    def jacobian(
        self, pushes: Array, which: int, history: list[Motion]
    ) -> Generator[None, None, Array]:
        """Of one push's stop, by its three numbers. One copy carries back x, and another y.

        Each step is made again from `history`, so that only its own graph is ever held.
        """
        bodies, pairs = side_by_side(self.solids, 2)
        rows = [0, *(1 + which * len(self.solids) + np.tile(np.arange(len(self.solids)), 2))]
        numbers = as_tensor(pushes[[which, which]], self._like).requires_grad_()
        drives_m_s2 = body_drives(bodies, self._drives_m_s2(numbers, len(history) - 1))

        def again(index: int) -> Motion:
            return Motion(*(each.requires_grad_() for each in history[index].take(rows)))

        last = again(-1)
        direct, *pulls = _pulled([self._in_cell_m(numbers, last).trace()], None, [numbers, *last])
        drive_pulls = []
        for index in reversed(range(len(history) - 1)):
            before, drive_m_s2 = again(index), drives_m_s2[index].detach().requires_grad_()
            contacts = find_contacts(bodies, before.arrays(), pairs)
            after = step(self._weights, bodies, before, contacts, drive_m_s2)
            drive_pull, *pulls = _pulled(list(after), pulls, [drive_m_s2, *before])
            drive_pulls.append(drive_pull)
            pulls = _along_table(before, pulls)
            if index % (_STEPS_A_PIECE // 2) == 0:
                yield
        causes = [*self._start(numbers)[:2], drives_m_s2]
        (through,) = _pulled(causes, [*pulls[:2], torch.stack(drive_pulls[::-1])], [numbers])
        return (direct + through).numpy(force=True).astype(float)

    def _start(self, numbers: Tensor) -> Motion:
        problem, like, count = self._problem, self._like, len(numbers)
        turn = _yawed(numbers[:, 0])
        places_m = np.array([cube.pose.position_m for cube in self._cubes])
        places_m -= problem.first.pose.position_m
        places_m[:, 2] = [cube.size_m[2] / 2 for cube in self._cubes]
        cubes_m = as_tensor(places_m, like) @ turn - self._pusher_m(numbers)[:, None]
        turns = turn.mT[:, None] @ as_tensor(np.array([c.pose.rotation for c in self._cubes]), like)
        fingers_m = as_tensor(np.array([finger.middle_m for finger in problem.fingers]), like)
        level = as_tensor(np.eye(3), like)
        position_m = torch.cat([fingers_m.expand(count, -1, 3), cubes_m], 1).flatten(0, 1)
        rotation = torch.cat([level.expand(count, len(fingers_m), 3, 3), turns], 1).flatten(0, 1)
        position_m = torch.cat([position_m.new_zeros(1, 3), position_m])
        still = torch.zeros_like(position_m)
        return Motion(position_m, torch.cat([level[None], rotation]), still, still)

    def _pusher_m(self, numbers: Tensor) -> Tensor:
        """From under the first cube to the pusher's origin, along the pusher's axes."""
        behind_m = as_tensor([-self._problem.standoff_m, 0, 0], numbers)
        return behind_m + numbers[:, 1:2] * as_tensor([0, 1, 0], numbers)

    def _in_cell_m(self, numbers: Tensor, motion: Motion) -> Tensor:
        struck_m = motion.position_m[len(self.solids) :: len(self.solids)] + self._pusher_m(numbers)
        from_first_m = (_yawed(numbers[:, 0]) @ struck_m[..., None])[:, :2, 0]
        return from_first_m + as_tensor(self._problem.first.pose.position_m[:2], numbers)

    def _drives_m_s2(self, numbers: Tensor, steps: int) -> Tensor:
        """The problem's trapezoid, by each step's mean speed, so that they sum to the stroke."""
        rate_m_s2, stroke_m = self._problem.acceleration_m_s2, numbers[:, 2:].double()
        top_m_s = (stroke_m * rate_m_s2).sqrt().clamp(max=self._problem.speed_m_s)
        ramp_s, braking_s = top_m_s / rate_m_s2, stroke_m / top_m_s
        times_s = as_tensor(STEP_S * np.arange(-1, steps + 1), stroke_m)
        corners = ((1, 0.0), (-1, ramp_s), (-1, braking_s), (1, braking_s + ramp_s))
        travel_m = sum(
            sign * rate_m_s2 / 2 * (times_s - at_s).relu() ** 2 for sign, at_s in corners
        )
        along_m_s2 = torch.diff(travel_m, n=2) / STEP_S**2
        return as_tensor(torch.stack([along_m_s2, 0 * along_m_s2], 2), numbers)


def _pulled(results: list[Tensor], pulls: list[Tensor] | None, causes: list[Tensor]) -> Tensor:
    return torch.autograd.grad(results, causes, pulls, materialize_grads=True)


def _along_table(motion: Motion, pulls: list[Tensor]) -> list[Tensor]:
    """Drops the slope by height and tilt. The table undoes both, and what is left is chatter."""
    position, rotation, velocity, spin = pulls
    level, up = as_tensor([1, 1, 0], position), as_tensor([0, 0, 1], position)
    yawing = as_tensor([[0, -1, 0], [1, 0, 0], [0, 0, 0]], position) @ motion.rotation.detach()
    yaw = (rotation * yawing).sum((1, 2), keepdim=True) / 2
    return [position * level, yaw * yawing, velocity * level, spin * up]


def _yawed(angles_rad: Tensor) -> Tensor:
    cos, sin, zero = angles_rad.cos(), angles_rad.sin(), torch.zeros_like(angles_rad)
    return torch.stack([cos, -sin, zero, sin, cos, zero, zero, zero, zero + 1], 1).view(-1, 3, 3)
