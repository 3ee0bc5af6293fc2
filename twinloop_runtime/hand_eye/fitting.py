"""From a tour's views to the camera's pose and delay, with the arm's own errors fitted beside."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from hardware_profiles.board import Board
from hardware_profiles.schema import Profile
from hardware_profiles.schema.camera import camera_key
from perception_bridge.hand_eye.board import BoardSighting, corners_m
from perception_bridge.hand_eye.delay import AROUND_S, Timed, TimedFit, solve_timed
from perception_bridge.hand_eye.design import most_telling
from perception_bridge.hand_eye.images import MAX_RESIDUAL_PX, calibrate_images, require_agreement
from perception_bridge.hand_eye.measurements import FOCAL, Corners
from perception_bridge.hand_eye.problem import Model, Problem
from perception_bridge.hand_eye.solver import MIN_SAMPLES, Fit, residual_of, solve
from perception_bridge.hand_eye.transforms import carried, stacked
from twinloop_runtime.hand_eye.result import Calibration, residual_fields, residual_line
from twinloop_runtime.survey import unknowns
from twinloop_runtime.survey.arm import ArmModel, Posture
from twinloop_runtime.survey.readings import PLAY_RAD
from twinloop_types.errors import InputError
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array

LEAST_FITTED, LEAST_CHECKED = 12, 3
MOST_OFF_M, MOST_DELAY_SIGMA_S = 0.0015, 0.005
_LEAST_DEPTHS = 50


@dataclass(frozen=True, eq=False)
class View:
    sighting: BoardSighting
    posture: Posture | None
    """None if the arm was moving."""
    checks: bool
    """It is kept out of every fit."""


class Findings:
    """Its methods raise FaultError, with the cause, if the views cannot give an answer."""

    def __init__(self, profile: Profile, name: str, board: Board) -> None:
        self.profile, self.camera, self.board = profile, profile.camera_named(name), board
        self.views: list[View] = []
        self.joints: dict[float, Array] = {}
        """As the twin measured them, by its stamps."""
        self.ahead_s = 0.0
        """Of a frame's stamp, from the twin's when the frame arrived."""
        self._arm, self._link = ArmModel(profile), self.camera.link or profile.arm.tool_site
        self._declared = np.zeros(unknowns.count(len(profile.arm.joints)))
        if not (self.camera.color_topic or self.camera.cloud_topic):
            raise InputError(f"The board is seen in colour. Add {camera_key(name)}.color_topic.")
        if not self._arm.on_last_link(self._link):
            raise InputError(
                f"{self._link} is not rigid on the arm's last link, so the arm cannot aim it. "
                "Calibrate this camera from a table of images, or from two streams."
            )

    def rough(self) -> Model:
        """Enough to plan with. It shows a board or a camera that is not mounted as it should be."""
        views = self._some(moving=False, checks=False, least=MIN_SAMPLES)
        fit = solve(problem := self._problem(views, self._root(keep_arm=True)))
        with _as_fault():
            require_agreement(problem, fit, _names(views), _most_px(problem))
        return fit.model

    def most_telling(self, rough: Model, joints_rad: Sequence[Array], count: int) -> list[int]:
        """Of these postures, beside the views that there are."""
        postures = [each.posture for each in self.views if each.posture]
        given, root, lens = len(postures), self._root(keep_arm=False), self.camera.intrinsics
        ways = np.random.default_rng(0).choice([-1.0, 1.0], np.shape(joints_rad))
        postures += map(Posture, joints_rad, np.zeros(len(ways)), ways)
        links, moves = self._links(self._declared, postures)
        problem = Problem(links, self._corners(self.views), bool(self.camera.link), moves @ root)
        model, points_m = replace(rough, robot=np.zeros(root.shape[1])), corners_m(self.board)
        seen = problem.camera_from_target(model)
        pixels = lens.pixels(points_m @ seen[:, :3, :3].mT + seen[:, None, :3, 3])
        problem = replace(problem, measured=Corners(points_m, pixels, lens))
        return [each - given for each in most_telling(problem, model, given, count)]

    def calibration(self, *, keep_arm: bool = False) -> Calibration:
        """A surveyed arm is kept too, since its table and its tool were measured with it."""
        keep_arm, camera = keep_arm or bool(self.profile.survey), self.camera
        views, root = (
            self._some(moving=False, checks=False, least=LEAST_FITTED),
            self._root(keep_arm),
        )
        problem = self._problem(views, root)
        most_px = _most_px(problem)
        with _as_fault():
            fit = calibrate_images(problem, _names(views), most_px)
        model, values = fit.model, root @ fit.model.robot
        others = self._some(moving=False, checks=True, least=LEAST_CHECKED)
        check = residual_of(self._problem(others, root), model)
        delay, again = (self._delay(model, values, checks=each) for each in (False, True))
        with _as_fault():
            delay.require_certainty(MOST_DELAY_SIGMA_S)
        late_s, doubt = again.delay_s - delay.delay_s, ""
        if not check.distance <= most_px:
            doubt = (
                f"in poses that it did not fit, the board is {check.distance:.1f} px from where "
                f"it should be, of {most_px:.1f} allowed; something has slipped"
            )
        elif abs(late_s) > MOST_DELAY_SIGMA_S + 3 * min(again.sigma_s, MOST_DELAY_SIGMA_S):
            doubt = (
                f"in the moves that it did not fit, the delay differs by {late_s * 1e3:.0f} ms; "
                "the stamps or the joint states are unsteady, so lighten the machine's load"
            )
        return Calibration(
            pose=model.camera,
            covariance=_covariance(problem, fit),
            delay_s=delay.delay_s,
            delay_sigma_s=delay.sigma_s,
            focal_scale=(camera.focal_scale or 1) * float(np.exp(model.own[FOCAL])),
            depth_scale=self._depth_scale(views, problem, model),
            link_poses={} if keep_arm else self._arm.link_poses(values),
            details={
                **residual_fields("residual", fit.residual),
                **residual_fields("check", check),
                "check_s": abs(late_s),
                "marker_size_m": self.board.marker_m * model.scale,
                "poses_used": int(fit.kept.sum()),
                "poses_dropped": int((~fit.kept).sum()),
                "poses_checked": len(others),
            },
            notes=[
                residual_line(f"residual, of {fit.kept.sum()} poses", fit.residual),
                residual_line(f"check, on {len(others)} others", check)
                + f", {abs(late_s) * 1e3:.1f} ms",
            ],
            doubt=doubt,
        )

    def _some(self, *, moving: bool, checks: bool, least: int) -> list[View]:
        views = [v for v in self.views if (v.posture is None, v.checks) == (moving, checks)]
        if len(views) < least:
            what = "moves" if moving else "poses"
            raise FaultError(
                FaultCode.PRECONDITION_UNMET,
                f"too few {what} to {'check' if checks else 'fit'}: the camera saw the board in "
                f"{len(views)}, of {least} needed; give the arm more room, and the board more "
                "light and a place in the middle of the image",
            )
        return views

    def _root(self, keep_arm: bool) -> Array:
        """From independent unknowns of size 1 to the arm's. Backlash is always among them.

        The last joint's zero cannot be told from the pose of what it carries.
        """
        count, covariance = len(self.profile.arm.joints), self._arm.prior_covariance()
        others = np.eye(len(covariance)) - np.outer(*[self._arm.zero_rows()[-1]] * 2)
        covariance = others @ covariance @ others
        links = [] if keep_arm else [*map(unknowns.link, range(count))]
        free = np.r_[*links, *map(unknowns.play, range(count))]
        sizes, ways = np.linalg.eigh(covariance[np.ix_(free, free)])
        some = sizes > 1e-12
        return np.eye(len(covariance))[:, free] @ ways[:, some] * np.sqrt(sizes[some])

    def _links(self, values: Array, postures: Sequence[Posture]) -> tuple[Array, Array]:
        found = []
        for posture in postures:
            self._arm.place(values, posture)
            found.append(self._arm.link(self._link))
        return stacked(pose for pose, _ in found), np.array([moves for _, moves in found])

    def _corners(self, views: Sequence[View]) -> Corners:
        pixels, camera = np.array([each.sighting.pixels for each in views]), self.camera
        return Corners(corners_m(self.board), pixels, camera.intrinsics, camera.focal_scale or 1.0)

    def _problem(self, views: Sequence[View], root: Array) -> Problem:
        links, moves = self._links(self._declared, [v.posture for v in views if v.posture])
        return Problem(links, self._corners(views), bool(self.camera.link), moves @ root)

    def _delay(self, model: Model, values: Array, *, checks: bool) -> TimedFit:
        views = self._some(
            moving=True, checks=checks, least=LEAST_CHECKED if checks else MIN_SAMPLES
        )
        stamps_s, joints_rad = [*self.joints], np.array([*self.joints.values()])

        def joints_at(times_s: Array) -> Array:
            return np.transpose([np.interp(times_s, stamps_s, each) for each in joints_rad.T])

        def links_at(times_s: Array) -> Array:
            now_rad = joints_at(times_s)
            ways = ((now_rad - joints_at(times_s - AROUND_S)) / PLAY_RAD).clip(-1, 1)
            postures = [
                Posture(at_rad, 0.0, way) for at_rad, way in zip(now_rad, ways, strict=True)
            ]
            return self._links(values, postures)[0]

        taken_s = np.array([each.sighting.stamp_s for each in views])
        timed = Timed(links_at, taken_s, self._corners(views), bool(self.camera.link))
        return solve_timed(timed, self.ahead_s + self.camera.max_latency_s / 2, model)

    def _depth_scale(self, views: Sequence[View], problem: Problem, model: Model) -> float | None:
        """A survey's is left alone, since it goes with the warp."""
        poses = problem.camera_from_target(model)
        true_m = poses[:, 2, :3] @ (self.board.centres_m * model.scale).T + poses[:, 2, 3:]
        scales = np.array([each.sighting.depths_m for each in views]) / true_m
        if self.camera.depth_warp_at_1m_m or np.isfinite(scales).sum() < _LEAST_DEPTHS:
            return None
        return float(np.nanmedian(scales))


@contextmanager
def _as_fault() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise FaultError(FaultCode.NOT_VERIFIED, str(error).rstrip(".")) from error


def _names(views: Sequence[View]) -> list[str]:
    return [f"view {number}" for number in range(1, len(views) + 1)]


def _most_px(problem: Problem) -> float:
    """Seen from near by, a sound arm's own errors are several pixels."""
    assert isinstance(problem.measured, Corners)
    far_m = float(np.median(problem.measured.poses[:, 2, 3]))
    return max(MAX_RESIDUAL_PX, MOST_OFF_M * problem.measured.lens.fx_px / far_m)


def _covariance(problem: Problem, fit: Fit) -> Array:
    """A carried camera's has the arm's doubt too, since it is its pose in the cell that matters."""
    if not problem.on_link:
        return fit.camera.covariance
    assert problem.moves is not None
    axes, rows = problem.links[:, :3, :3], np.zeros((len(problem), 6, len(fit.covariance)))
    to_link = carried(axes.mT, np.tile(fit.model.camera.position_m, (len(problem), 1)))
    rows[..., :6], rows[..., -problem.moves.shape[2] :] = np.eye(6), to_link @ problem.moves
    return np.asarray((rows @ fit.covariance @ rows.mT).mean(axis=0))
