"""Makes a profile of a survey's findings, and says what changed."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hardware_profiles.documents import validated
from hardware_profiles.entities import cell_entities
from hardware_profiles.merging import merged
from hardware_profiles.schema import Gripper, Profile
from hardware_profiles.schema.values import Placement
from sim_bridge.twin.kinematics import Kinematics
from skill_executor.steps.feeling import UP
from skill_executor.steps.surroundings import in_words
from twinloop_runtime.survey import unknowns
from twinloop_runtime.survey.estimate import Estimate
from twinloop_runtime.survey.fit import TOUCH_SIGMA_M
from twinloop_runtime.survey.looking import fixtures_seen
from twinloop_runtime.survey.run import Findings
from twinloop_runtime.survey.sights import placing_sigma_m
from twinloop_runtime.survey.touching import at
from twinloop_runtime.survey.wrist import fit_wrist
from twinloop_types.entities import ANCHOR, OBSTACLE
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array, Pose, turn_rad

_LEAST_WITHIN_M, _WITHIN_SIGMAS = 0.002, 4.0
_MOST_MISFIT_M = 0.001
_LEAST_ARM_SIGHTS = 4
_OVER_M = 0.15


@dataclass(frozen=True)
class Change:
    key: str
    before: Any
    after: Any
    sigma: float | None
    text: str


@dataclass
class Report:
    profile: Profile
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was left out, and what is left to do."""
    errors: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Against the declared profile, by the kinds that margins have: the amount and its sigma."""
    left: dict[str, tuple[float, float]] = field(default_factory=dict)
    """The same against the new profile."""


def report_of(findings: Findings, declared: Profile | None = None) -> Report:
    """Raises FaultError if no plane fits the touches. `declared` may have another control.mode."""
    estimate = findings.fit.finish()
    higher_m, _, places_m = findings.fit.misfits()
    if abs(worst_m := higher_m[worst := np.abs(higher_m).argmax()]) > _MOST_MISFIT_M:
        raise FaultError(
            FaultCode.UNEXPECTED_CONTACT,
            f"the touch at {at(places_m[worst])} is {abs(worst_m) * 1e3:.1f} mm off the plane of "
            "the others; clear the table, or shrink the work area to where it is flat",
        )
    return _Writer(findings, replace(estimate, profile=declared or estimate.profile)).report()


class _Writer:
    def __init__(self, findings: Findings, estimate: Estimate) -> None:
        self._findings, self._estimate, self._profile = findings, estimate, estimate.profile
        self._content = self._profile.model_dump(mode="json", exclude_none=True)
        self._report, self._sigmas = Report(self._profile), dict[str, Any]()
        self._kinematics = Kinematics(self._profile)

    def report(self) -> Report:
        profile, notes = self._profile, self._report.notes
        seen = self._findings.fit.arm_sights >= _LEAST_ARM_SIGHTS
        self._table()
        self._arm()
        if seen:
            self._camera()
        else:
            why = (
                "The camera saw too little of the arm"
                if profile.maybe_camera
                else "There is no camera"
            )
            notes.append(
                f"{why}, so no camera or fixture was measured, and the joints only by touch."
            )
        self._fixtures(seen)
        if profile.maybe_gripper:
            self._gap(profile.gripper)
        else:
            notes.append("There is no gripper, so no finger gap was measured.")
        if profile.maybe_wrist:
            self._wrist()
        else:
            notes.append("There is no wrist sensor, so no offset or payload was measured.")
        notes += [f"It kept clear of {in_words(box)}." for box in self._findings.undeclared]
        content = self._content | {"survey": self._sigmas}
        return replace(self._report, profile=validated(content, Profile, lambda _: "once surveyed"))

    def _table(self) -> None:
        estimate, cell = self._estimate, self._profile.cell
        higher_m, sigma_m = self._measured(
            unknowns.TABLE_HEIGHT, "table_height_sigma_m", "table_height"
        )
        text = f"the table is {_mm(higher_m, sigma_m, 'higher', 'lower')}"
        self._set("cell.table_height_m", cell.table_height_m + higher_m, sigma_m, text)
        slope, sigma = (
            cell.slope + estimate.values[unknowns.TABLE_SLOPE],
            estimate.sigma(unknowns.TABLE_SLOPE),
        )
        self._note_error("table_slope_sigma", "table_tilt", math.dist(slope, cell.slope), sigma)
        x, y = slope * 1e3
        text = f"it rises {x:.2f} mm a metre along x and {y:.2f} along y, ± {sigma * 1e3:.2f}"
        self._set("cell.table_slope", slope, sigma, text)
        _, rows, places_m = self._findings.fit.misfits()
        elsewhere = estimate.table_rows(places_m)[:, None] - estimate.table_rows(self._grid_m(0.0))
        nearest = np.linalg.norm(elsewhere, axis=2).argmin(axis=0)
        touch_m = estimate.sigmas(
            (rows[:, None] + elsewhere)[nearest, np.arange(len(nearest))]
        ).max()
        # No profile can say on which side of its backlash a joint will be.
        plays = [*map(unknowns.play, range(len(estimate.plays_rad)))]
        touch_m = math.hypot(
            touch_m, np.linalg.norm(rows[:, plays] * estimate.plays_rad, axis=1).max()
        )
        self._sigmas["touch_sigma_m"] = _rounded(touch_m)
        within_m = min(max(_LEAST_WITHIN_M, _WITHIN_SIGMAS * touch_m), 0.05)
        self._set(
            "cell.table_within_m", within_m, None, f"the arm slows {within_m * 1e3:.1f} mm above it"
        )

    def _arm(self) -> None:
        """The joints' zeros are those of a tool on its way down, with the backlash taken up."""
        estimate, arm = self._estimate, self._profile.arm
        longer_m, sigma_m = self._measured(
            unknowns.TOOL_LENGTH, "tool_length_sigma_m", "tool_length"
        )
        text = f"the tool is {_mm(longer_m, sigma_m, 'longer', 'shorter')}"
        self._set(
            "cell.tool.extension_m",
            (self._profile.cell.tool.extension_m or 0) + longer_m,
            sigma_m,
            text,
        )
        downs = []
        for touch in self._findings.fit.touches:
            joints_rad = touch.posture.joints_rad
            above = self._kinematics.forward(joints_rad).shifted(0.005 * UP)
            downs.append(
                ((joints_rad - self._kinematics.inverse(above, joints_rad)) / 0.001).clip(-1, 1)
            )
        rows = estimate.arm.zero_rows()[1:]
        values = estimate.values - (estimate.plays_rad * np.mean(downs, axis=0))[1:] @ rows
        sigmas_rad, zeros_rad = estimate.sigmas(rows), rows @ values
        self._sigmas["joint_zero_sigmas_rad"] = dict(
            zip(arm.names[1:], _rounded(sigmas_rad), strict=True)
        )
        if poses := estimate.arm.link_poses(values):
            worst = int(np.abs(zeros_rad).argmax())
            text = (
                f"of the joints' zeros, {arm.names[1 + worst]}'s is furthest off, by "
                f"{np.degrees(zeros_rad[worst]):.3f} ± {np.degrees(sigmas_rad[worst]):.3f}°"
            )
            own = {name: Placement.values_of(pose) for name, pose in poses.items()}
            self._set("arm.link_poses", own, sigmas_rad.max(), text)

    def _camera(self) -> None:
        estimate, camera = self._estimate, self._profile.camera
        sigma_m = placing_sigma_m(np.vstack([self._grid_m(0.0), self._grid_m(_OVER_M)]), estimate)
        self._sigmas["camera_sigma_m"], before = _rounded(sigma_m), camera.optical_pose.pose
        moved_m = math.dist(before.position_m, estimate.camera.position_m)
        text = (
            f"the camera is {moved_m * 1e3:.1f} mm "
            f"and {math.degrees(turn_rad(before.rotation, estimate.camera.rotation)):.2f}° away, "
            f"and now places things to {sigma_m * 1e3:.2f} mm"
        )
        self._set("camera.optical_pose", Placement.values_of(estimate.camera), sigma_m, text)
        for key, unknown, kind, what in (
            ("depth_scale", unknowns.DEPTH_SCALE, "depth_scale", "depth reads"),
            ("focal_scale", unknowns.FOCAL_SCALE, "focal_length", "the focal length is"),
        ):
            scale, sigma = 1 + estimate.values[unknown], estimate.sigma(unknown)
            self._note_error(f"{key}_sigma", kind, scale / (getattr(camera, key) or 1) - 1, sigma)
            self._set(
                f"camera.{key}",
                scale,
                sigma,
                f"{what} {scale:.4f} ± {sigma:.4f} times what it should",
            )
        most_m = np.abs(estimate.warp_grid_m[2:-2, 2:-2]).max()
        text = f"in the middle of the image, depth at 1 m is warped by up to {most_m * 1e3:.1f} mm"
        self._set("camera.depth_warp_at_1m_m", estimate.warp_grid_m, None, text)

    def _fixtures(self, seen: bool) -> None:
        """One that is not seen stands on the table, and goes up or down with it."""
        cell, findings = self._profile.cell, self._findings
        up_m = self._estimate.values[unknowns.TABLE_HEIGHT] * UP
        own = {
            each.name: each for each in cell_entities(cell) if each.pose and each.kind != OBSTACLE
        }
        poses: dict[str, Pose] = {name: each.placed.shifted(up_m) for name, each in own.items()}
        sought = [each for each in findings.fixtures if each.name in own and each.shape.solids]
        sigmas_m: dict[str, float] = {}
        if seen and (frame := findings.readings[-1].frame):
            for name, pose, sigma_m in fixtures_seen(sought, frame, self._estimate):
                poses[name], sigmas_m[name] = (
                    pose.shifted(up_m),
                    math.hypot(sigma_m, self._sigmas["camera_sigma_m"]),
                )
            for each in (each for each in sought if each.name not in sigmas_m):
                self._report.notes.append(
                    f"The camera could not place the {each.name}. It is left where it was declared."
                )
        self._sigmas["fixture_sigmas_m"] = {name: _rounded(each) for name, each in sigmas_m.items()}

        def place(key: str, values: Any, name: str) -> None:
            text = "it goes with the table"
            if name in sigmas_m:
                off_m = math.dist(poses[name].position_m, own[name].placed.position_m + up_m)
                text = f"it stands {off_m * 1e3:.1f} ± {sigmas_m[name] * 1e3:.1f} mm away"
            self._set(f"cell.{key}", values, sigmas_m.get(name), text)

        for section in cell.equipment:
            if any((values := section.placed(poses)).values()):
                place(section.KEY, values, section.ENTITY)
        if ANCHOR in poses:
            place("anchor.position_m", poses[ANCHOR].position_m, ANCHOR)
        for name, spec in cell.entities.items():
            start: dict[str, Any] = (
                {"z_m": np.add(spec.start.z_m, up_m[2])} if spec.start.z_m else {}
            )
            if name in sigmas_m and not (spec.start.frame or spec.start.varies):
                (x_m, y_m, _), yaw_rad = poses[name].position_m, poses[name].rpy_rad[2]
                start |= {"x_m": x_m, "y_m": y_m, "yaw_rad": yaw_rad}
            if start:
                place(
                    f"entities.{name}.start",
                    {key: _rounded(each) for key, each in start.items()},
                    name,
                )

    def _gap(self, gripper: Gripper) -> None:
        """Pads that meet before the end of the stroke shorten it."""
        wider_m, sigma_m = self._measured(unknowns.GAP, "gap_sigma_m", "finger_gap")
        text = f"the fingers are {_mm(wider_m, sigma_m, 'further apart', 'closer together')}"
        self._set("gripper.pad_offset_m", (gripper.pad_offset_m or 0) + wider_m, sigma_m, text)
        opening = [
            (position, gap_m + wider_m)
            for position, gap_m in gripper.opening
            if gap_m + wider_m > 1e-5
        ]
        if len(opening) < len(gripper.opening):
            opening.append((gripper.position(-wider_m), 0.0))
            if gripper.reported_closed is not None:
                self._set(
                    "gripper.reported_closed",
                    gripper.to_driver(opening[-1][0]),
                    None,
                    "the pads meet there",
                )
        self._set("gripper.opening", np.array(opening), sigma_m, "every gap is changed by as much")

    def _wrist(self) -> None:
        profile, wrist = self._profile, self._profile.wrist
        read = [each for each in self._findings.readings if each.force_n is not None]
        rotations = [self._kinematics.forward(each.posture.joints_rad).rotation for each in read]
        fit = fit_wrist(profile, np.array(rotations), np.array([each.force_n for each in read]))
        self._sigmas["wrist_offset_sigma_n"] = _rounded(fit.offset_sigma_n)
        self._sigmas["payload_sigma_kg"] = _rounded(fit.heavier_sigma_kg)
        text = (
            f"with no load it reads {np.linalg.norm(fit.offset_n):.1f} ± {fit.offset_sigma_n:.1f} N"
        )
        self._set("wrist.offset_n", fit.offset_n.round(2), fit.offset_sigma_n, text)
        way = "heavier" if fit.heavier_kg > 0 else "lighter"
        text = f"the tool is {abs(fit.heavier_kg):.2f} ± {fit.heavier_sigma_kg:.2f} kg {way}"
        payload_kg = profile.cell.tool.payload_kg + fit.corrected_kg
        kept = "" if fit.corrected_kg else ", which changes nothing"
        self._set("cell.tool.payload_kg", max(payload_kg, 0.0), fit.heavier_sigma_kg, text + kept)
        if payload_kg < 0:
            self._set(
                "wrist.tool_mass_kg", wrist.tool_mass_kg + payload_kg, fit.heavier_sigma_kg, text
            )
        if abs(fit.heavier_kg) > 2 * fit.heavier_sigma_kg and not wrist.tool_mass_kg:
            self._report.notes.append(f"Correct the payload in the robot's controller too: {text}.")
        hand_kg, errors = self._estimate.arm.hand_kg, self._report.errors
        if hand_kg:
            errors["payload"] = fit.heavier_kg / hand_kg, fit.heavier_sigma_kg / hand_kg
            self._report.left["payload"] = (
                (fit.heavier_kg - fit.corrected_kg) / hand_kg,
                errors["payload"][1],
            )

    def _measured(self, unknown: int, sigma_key: str, kind: str) -> tuple[float, float]:
        amount, sigma = float(self._estimate.values[unknown]), self._estimate.sigma(unknown)
        sigma = math.hypot(sigma, TOUCH_SIGMA_M)  # All touches share the give of the fingertips.
        self._note_error(sigma_key, kind, amount, sigma)
        return amount, sigma

    def _note_error(self, sigma_key: str, kind: str, amount: float, sigma: float) -> None:
        self._sigmas[sigma_key] = _rounded(sigma)
        self._report.errors[kind], self._report.left[kind] = (float(amount), sigma), (0.0, sigma)

    def _set(self, key: str, value: Any, sigma: float | None, text: str) -> None:
        before: Any = self._content
        overlay = after = value if isinstance(value, dict) else _rounded(value)
        for part in key.split("."):
            before = (before or {}).get(part)
        for part in reversed(key.split(".")):
            overlay = {part: overlay}
        self._content = merged(self._content, overlay)
        self._report.changes.append(Change(key, before, after, sigma and _rounded(sigma), text))

    def _grid_m(self, over_m: float) -> Array:
        cell = self._profile.cell
        spans_m = np.linspace(*cell.work_x_m, 7), np.linspace(*cell.work_y_m, 7)
        level_m = np.reshape(np.meshgrid(*spans_m, [cell.table_height_m + over_m]), (3, -1)).T
        return self._estimate.robot_from_level.apply(level_m)


def _rounded(value: Any) -> Any:
    return np.round(value, 6).tolist()


def _mm(amount_m: float, sigma_m: float, more: str, less: str) -> str:
    return f"{abs(amount_m) * 1e3:.2f} ± {sigma_m * 1e3:.2f} mm {more if amount_m > 0 else less}"
