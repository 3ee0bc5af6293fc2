"""Makes a profile of a survey's findings, and says what changed."""

import math
from dataclasses import replace

import numpy as np

from hardware_profiles.documents import validated
from hardware_profiles.schema import Gripper, Profile
from hardware_profiles.schema.values import Placement
from skill_executor.steps.feeling import UP
from skill_executor.steps.surroundings import in_words
from twinloop_runtime.survey import unknowns
from twinloop_runtime.survey.draft import Draft, Report, in_mm, rounded
from twinloop_runtime.survey.run import Findings
from twinloop_runtime.survey.seen import write_camera, write_fixtures
from twinloop_runtime.survey.touching import at
from twinloop_runtime.survey.wrist import fit_wrist
from twinloop_types.faults import FaultCode, FaultError

_LEAST_WITHIN_M, _WITHIN_SIGMAS = 0.002, 4.0
_MOST_MISFIT_M = 0.001
_LEAST_ARM_SIGHTS = 4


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
    return _report(Draft(findings, replace(estimate, profile=declared or estimate.profile)))


def _report(draft: Draft) -> Report:
    profile, notes = draft.profile, draft.report.notes
    seen = draft.findings.fit.arm_sights >= _LEAST_ARM_SIGHTS
    _table(draft)
    _arm(draft)
    if seen:
        write_camera(draft)
    else:
        why = "There is no camera"
        if draft.findings.fit.sights:
            why = "The camera saw too little of the arm"
        elif profile.maybe_camera:
            why = "The main camera is not a fixed one with depth"
        notes.append(f"{why}, so no camera or fixture was measured, and the joints only by touch.")
    write_fixtures(draft, seen)
    if profile.maybe_gripper:
        _gap(draft, profile.gripper)
    else:
        notes.append("There is no gripper, so no finger gap was measured.")
    if profile.maybe_wrist:
        _wrist(draft)
    else:
        notes.append("There is no wrist sensor, so no offset or payload was measured.")
    notes += [f"It kept clear of {in_words(box)}." for box in draft.findings.undeclared]
    content = draft.content | {"survey": draft.sigmas}
    return replace(draft.report, profile=validated(content, Profile, lambda _: "once surveyed"))


def _table(draft: Draft) -> None:
    estimate, cell = draft.estimate, draft.profile.cell
    higher_m, sigma_m = draft.measured(
        unknowns.TABLE_HEIGHT, "table_height_sigma_m", "table_height"
    )
    text = f"the table is {in_mm(higher_m, sigma_m, 'higher', 'lower')}"
    draft.change("cell.table_height_m", cell.table_height_m + higher_m, sigma_m, text)
    slope, sigma = (
        cell.slope + estimate.values[unknowns.TABLE_SLOPE],
        estimate.sigma(unknowns.TABLE_SLOPE),
    )
    draft.note_error("table_slope_sigma", "table_tilt", math.dist(slope, cell.slope), sigma)
    x, y = slope * 1e3
    text = f"it rises {x:.2f} mm a metre along x and {y:.2f} along y, ± {sigma * 1e3:.2f}"
    draft.change("cell.table_slope", slope, sigma, text)
    _, rows, places_m = draft.findings.fit.misfits()
    elsewhere = estimate.table_rows(places_m)[:, None] - estimate.table_rows(draft.grid_m(0.0))
    nearest = np.linalg.norm(elsewhere, axis=2).argmin(axis=0)
    touch_m = estimate.sigmas((rows[:, None] + elsewhere)[nearest, np.arange(len(nearest))]).max()
    # No profile can say on which side of its backlash a joint will be.
    plays = [*map(unknowns.play, range(len(estimate.plays_rad)))]
    touch_m = math.hypot(touch_m, np.linalg.norm(rows[:, plays] * estimate.plays_rad, axis=1).max())
    draft.sigmas["touch_sigma_m"] = rounded(touch_m)
    within_m = min(max(_LEAST_WITHIN_M, _WITHIN_SIGMAS * touch_m), 0.05)
    draft.change(
        "cell.table_within_m", within_m, None, f"the arm slows {within_m * 1e3:.1f} mm above it"
    )


def _arm(draft: Draft) -> None:
    """The joints' zeros are those of a tool on its way down, with the backlash taken up."""
    estimate, arm = draft.estimate, draft.profile.arm
    longer_m, sigma_m = draft.measured(unknowns.TOOL_LENGTH, "tool_length_sigma_m", "tool_length")
    text = f"the tool is {in_mm(longer_m, sigma_m, 'longer', 'shorter')}"
    draft.change(
        "cell.tool.extension_m",
        (draft.profile.cell.tool.extension_m or 0) + longer_m,
        sigma_m,
        text,
    )
    downs = []
    for touch in draft.findings.fit.touches:
        joints_rad = touch.posture.joints_rad
        above = draft.kinematics.forward(joints_rad).shifted(0.005 * UP)
        downs.append(
            ((joints_rad - draft.kinematics.inverse(above, joints_rad)) / 0.001).clip(-1, 1)
        )
    rows = estimate.arm.zero_rows()[1:]
    values = estimate.values - (estimate.plays_rad * np.mean(downs, axis=0))[1:] @ rows
    sigmas_rad, zeros_rad = estimate.sigmas(rows), rows @ values
    draft.sigmas["joint_zero_sigmas_rad"] = dict(
        zip(arm.names[1:], rounded(sigmas_rad), strict=True)
    )
    if poses := estimate.arm.link_poses(values):
        worst = int(np.abs(zeros_rad).argmax())
        text = (
            f"of the joints' zeros, {arm.names[1 + worst]}'s is furthest off, by "
            f"{np.degrees(zeros_rad[worst]):.3f} ± {np.degrees(sigmas_rad[worst]):.3f}°"
        )
        own = {name: Placement.values_of(pose) for name, pose in poses.items()}
        draft.change("arm.link_poses", own, sigmas_rad.max(), text)


def _gap(draft: Draft, gripper: Gripper) -> None:
    """Pads that meet before the end of the stroke shorten it."""
    wider_m, sigma_m = draft.measured(unknowns.GAP, "gap_sigma_m", "finger_gap")
    text = f"the fingers are {in_mm(wider_m, sigma_m, 'further apart', 'closer together')}"
    draft.change("gripper.pad_offset_m", (gripper.pad_offset_m or 0) + wider_m, sigma_m, text)
    opening = [
        (position, gap_m + wider_m) for position, gap_m in gripper.opening if gap_m + wider_m > 1e-5
    ]
    if len(opening) < len(gripper.opening):
        opening.append((gripper.position(-wider_m), 0.0))
        if gripper.reported_closed is not None:
            draft.change(
                "gripper.reported_closed",
                gripper.to_driver(opening[-1][0]),
                None,
                "the pads meet there",
            )
    draft.change("gripper.opening", np.array(opening), sigma_m, "every gap is changed by as much")


def _wrist(draft: Draft) -> None:
    profile, wrist = draft.profile, draft.profile.wrist
    read = [each for each in draft.findings.readings if each.force_n is not None]
    rotations = [draft.kinematics.forward(each.posture.joints_rad).rotation for each in read]
    fit = fit_wrist(profile, np.array(rotations), np.array([each.force_n for each in read]))
    draft.sigmas["wrist_offset_sigma_n"] = rounded(fit.offset_sigma_n)
    draft.sigmas["payload_sigma_kg"] = rounded(fit.heavier_sigma_kg)
    text = f"with no load it reads {np.linalg.norm(fit.offset_n):.1f} ± {fit.offset_sigma_n:.1f} N"
    draft.change("wrist.offset_n", fit.offset_n.round(2), fit.offset_sigma_n, text)
    way = "heavier" if fit.heavier_kg > 0 else "lighter"
    text = f"the tool is {abs(fit.heavier_kg):.2f} ± {fit.heavier_sigma_kg:.2f} kg {way}"
    payload_kg = profile.cell.tool.payload_kg + fit.corrected_kg
    kept = "" if fit.corrected_kg else ", which changes nothing"
    draft.change("cell.tool.payload_kg", max(payload_kg, 0.0), fit.heavier_sigma_kg, text + kept)
    if payload_kg < 0:
        draft.change(
            "wrist.tool_mass_kg", wrist.tool_mass_kg + payload_kg, fit.heavier_sigma_kg, text
        )
    if abs(fit.heavier_kg) > 2 * fit.heavier_sigma_kg and not wrist.tool_mass_kg:
        draft.report.notes.append(f"Correct the payload in the robot's controller too: {text}.")
    hand_kg, errors = draft.estimate.arm.hand_kg, draft.report.errors
    if hand_kg:
        errors["payload"] = fit.heavier_kg / hand_kg, fit.heavier_sigma_kg / hand_kg
        draft.report.left["payload"] = (
            (fit.heavier_kg - fit.corrected_kg) / hand_kg,
            errors["payload"][1],
        )
