"""The hand-eye equation, AX = ZB, for either mounting.

A fixed camera sees a target on a link, and a camera on a link sees a fixed target. The second is
the first with the link's poses inverted.
"""

from dataclasses import dataclass

import numpy as np

from perception_bridge.hand_eye.measurements import SIZE, Measurements
from perception_bridge.hand_eye.transforms import all_moved, carried, inverted, matrix
from perception_bridge.objects.poses import moved
from twinloop_types.geometry import Array, Pose

_STEP = 1e-6
_TRIES, _SAMPLES_A_TRY, _MOST_JUDGES = 60, 5, 200


@dataclass(frozen=True, eq=False)
class Model:
    """The camera and the target are each in the frame that holds it: the link's, or the cell's."""

    camera: Pose
    target: Pose
    own: Array
    """The measurements' own unknowns."""
    robot: Array
    """The robot's unknowns, each in its own standard deviations."""

    @property
    def scale(self) -> float:
        """The target's size, over the declared one."""
        return float(np.exp(self.own[SIZE]))


@dataclass(frozen=True, eq=False)
class Problem:
    """A change of a model is a vector: the camera's motion, the target's, `own` and `robot`."""

    links: Array
    """The link's pose in the cell, in each sample."""
    measured: Measurements
    on_link: bool
    """Whether it is the camera that the link carries."""
    moves: Array | None = None
    """The link's small motion for each of the robot's unknowns; shape (samples, 6, unknowns)."""

    def __len__(self) -> int:
        return len(self.links)

    def some(self, which: np.ndarray) -> "Problem":
        return Problem(
            self.links[which], self.measured.some(which), self.on_link, self._moves[which]
        )

    def changed(self, model: Model, change: Array) -> Model:
        own, robot = np.split(change[12:], [len(model.own)])
        return Model(
            moved(model.camera, change[:6]),
            moved(model.target, change[6:12]),
            (model.own + own * self.measured.sigmas).clip(-20, 20),
            model.robot + robot,
        )

    def priors(self, model: Model) -> Array:
        """How far each unknown after the two poses is from 0, in its standard deviations."""
        return np.append(model.own / np.maximum(self.measured.sigmas, 1e-12), model.robot)

    def camera_from_target(self, model: Model) -> Array:
        return self._camera_from_holder(model) @ matrix(model.target)

    def errors(self, model: Model) -> Array:
        return self.measured.errors(self.camera_from_target(model), model.own)

    def distances(self, model: Model) -> Array:
        return self.measured.distances(self.errors(model))

    def linearized(self, model: Model) -> tuple[Array, Array, Array, Array]:
        """The errors, and their Jacobians: by a change, by the target's motion and the link's."""
        holders, measured = self._camera_from_holder(model), self.measured
        targets = holders @ matrix(model.target)
        errors, at_m = measured.errors(targets, model.own), targets[:, :3, 3]
        nudged = [measured.errors(all_moved(targets, by), model.own) for by in _STEP * np.eye(6)]
        nudged += [
            measured.errors(targets, model.own + by) for by in _STEP * np.diag(measured.sigmas)
        ]
        by_target, by_own = np.split((np.dstack(nudged) - errors[..., None]) / _STEP, [6], axis=2)
        mount = matrix(model.camera.inverse())
        cell, link = (holders, mount) if self.on_link else (mount, holders)
        by_link = by_target @ carried(cell[..., :3, :3], at_m - link[..., :3, 3])
        by_link *= -1 if self.on_link else 1
        columns = [
            -by_target @ carried(mount[:3, :3], at_m),
            by_target @ carried(holders[:, :3, :3], 0 * at_m),
            by_own,
            by_link @ self._moves,
        ]
        return errors, np.dstack(columns), by_target, by_link

    def first_guess(self) -> Model:
        """The best of many closed forms on a few samples, since some are wrong or seen mirrored."""
        random = np.random.default_rng(0)
        judges = self.some(random.permutation(len(self))[:_MOST_JUDGES])
        subsets = [random.permutation(len(judges))[:_SAMPLES_A_TRY] for _ in range(_TRIES)]
        models = map(judges._closed_form, (np.arange(len(judges)), *subsets))
        return min(models, key=lambda model: float(np.median(judges.distances(model))))

    @property
    def _moves(self) -> Array:
        return np.zeros((len(self), 6, 0)) if self.moves is None else self.moves

    def _camera_from_holder(self, model: Model) -> Array:
        links = all_moved(self.links, self._moves @ model.robot)
        return matrix(model.camera.inverse()) @ (inverted(links) if self.on_link else links)

    def _closed_form(self, which: np.ndarray) -> Model:
        """By Kronecker products, as in Shah (2013), and with the target's size."""
        links = inverted(self.links[which]) if self.on_link else self.links[which]
        seen, turns = self.measured.poses[which], links[:, :3, :3]
        products = np.einsum("nij,nkl->ikjl", turns, seen[:, :3, :3]).reshape(9, 9)
        left, _, right = np.linalg.svd(products)
        camera, target = (_nearest_rotation(each.reshape(3, 3)) for each in (left[:, 0], right[0]))
        design = np.dstack([0 * turns + np.eye(3), -turns, camera @ seen[:, :3, 3:]])
        found = np.linalg.lstsq(design.reshape(-1, 7), links[:, :3, 3].ravel(), rcond=None)[0]
        own = np.zeros(len(self.measured.sigmas))
        own[SIZE] = np.log(max(abs(found[6]), 1e-6))
        robot = np.zeros(self._moves.shape[2])
        return Model(Pose(found[:3], camera), Pose(found[3:6], target), own, robot)


def _nearest_rotation(rough: Array) -> Array:
    left, _, right = np.linalg.svd(rough)
    return left @ right * np.sign(np.linalg.det(left @ right))
