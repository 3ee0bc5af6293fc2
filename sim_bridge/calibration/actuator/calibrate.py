"""From recordings of an arm to its calibration."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from hardware_profiles.calibration.actuator import ActuatorCalibration
from hardware_profiles.schema import Profile
from sim_bridge.calibration.actuator.arm_fit import ArmFit
from sim_bridge.calibration.actuator.bag_logs import read_bag_log
from sim_bridge.calibration.actuator.checks import checked
from sim_bridge.calibration.actuator.csv_logs import read_csv_log
from sim_bridge.calibration.actuator.held_back import hold_back
from sim_bridge.calibration.actuator.logs import MAX_DURATION_S, Log, in_order
from sim_bridge.calibration.actuator.picture import draw_log
from sim_bridge.calibration.actuator.prediction import errors_of, predict_log
from sim_bridge.calibration.actuator.survey import LEAST_TRAVEL_RAD, moving_joints
from sim_bridge.calibration.actuator.topics import Topics
from sim_bridge.calibration.fit import Fit, Progress, recordings
from sim_bridge.calibration.spread import Unknown, rounded, spread_fields
from sim_bridge.world.joint_response import as_table
from twinloop_io.bags import is_bag
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array
from twinloop_workers.pool import IN_PROCESS, Pool

MAX_TOTAL_S = 4 * MAX_DURATION_S
_POOR_SHARE = 0.8
_NO_TOPICS = Topics()


def calibrate_actuator(
    fitted: Sequence[Path],
    held_out: Sequence[Path],
    progress: Progress,
    *,
    previous: ActuatorCalibration | None = None,
    profile: Profile | None = None,
    joints: Sequence[str] = (),
    topics: Topics = _NO_TOPICS,
    pool: Pool = IN_PROCESS,
) -> Fit:
    listed = recordings(fitted, held_out)
    logs: list[Log] = []
    warnings: list[str] = []
    for path in (*fitted, *held_out):
        if is_bag(path):
            log = read_bag_log(path, topics, joints, profile)
        else:
            log, caveats = read_csv_log(path, joints, topics, profile)
            warnings += caveats
        if logs:
            in_order(logs[0], log.joints, str(path))
            log = in_order(log, logs[0].joints, str(logs[0].path))
        else:
            log = _named_as_known(log, previous, profile)
        parts, remarks = checked(log, profile)
        logs += parts
        warnings += remarks
        if sum(each.duration_s for each in logs) > MAX_TOTAL_S:
            raise InputError(
                f"{path}: over {MAX_TOTAL_S / 3600:.0f} hours in all. Give fewer logs."
            )
    ours, others = ([log for log in logs if log.path in paths] for paths in (fitted, held_out))
    fit = fit_logs(ours, others, progress, previous=previous, profile=profile, pool=pool)
    calibration = fit.calibration.model_copy(update={"recordings": tuple(listed)})
    return replace(fit, calibration=calibration, warnings=[*warnings, *fit.warnings])


def _named_as_known(log: Log, previous: ActuatorCalibration | None, profile: Profile | None) -> Log:
    """It must have the profile's joints and the earlier fit's, and may have more."""
    for joints, source in (
        (profile.arm.names if profile else (), "--profile"),
        (previous.joints if previous else (), "--previous"),
    ):
        if joints:
            log = in_order(log, joints, source, keep_others=True)
    return log


def fit_logs(
    logs: Sequence[Log],
    held_out: Sequence[Log],
    progress: Progress,
    *,
    previous: ActuatorCalibration | None = None,
    profile: Profile | None = None,
    pool: Pool = IN_PROCESS,
) -> Fit:
    """With none held out, a first fit is scored on what it is denied, and then given that too."""
    for side in filter(None, (logs, held_out)):
        if not moving_joints(side).any():
            raise InputError(
                f"{side[0].path}: too little motion: no joint follows a command through "
                f"{LEAST_TRAVEL_RAD} rad. Record each joint moving both ways."
            )
    first, scored, source = (logs, held_out, "the held-out logs") if held_out else hold_back(logs)
    arm, joints = ArmFit(first, previous), logs[0].joints
    steps = itertools.count(1)

    def step() -> None:
        progress(next(steps) / (3 * len(joints)))

    arm.fit(first, step, pool)
    arm.narrow()
    if held_out:
        arm.fit(logs, step, pool)
    predicted_rad = [predict_log(arm.table, arm.chain, log) for log in scored]
    errors = errors_of(scored, predicted_rad)
    if not held_out:
        arm.fit(logs, step, pool)
    if previous:
        errors |= _with_previous(errors, previous, logs, scored)

    random, spreads = np.random.default_rng(0), []
    for index in range(len(joints)):
        spreads.append(arm.spread(index, random))
        step()
    calibration = _assembled(arm, spreads, errors, source, previous, moving_joints(logs).tolist())
    shown = int(np.argmax([np.ptp(log.commands_rad, axis=0).sum() for log in scored]))
    return Fit(
        calibration,
        _summary(calibration),
        _warnings(arm, calibration, logs, scored, profile),
        partial(draw_log, scored[shown], predicted_rad[shown]),
    )


def _with_previous(
    errors: Mapping[str, float],
    previous: ActuatorCalibration,
    logs: Sequence[Log],
    scored: Sequence[Log],
) -> dict[str, float]:
    """The earlier model's errors. A joint that was not exercised keeps its peak, for the twin."""
    same = [in_order(log, previous.joints, "--previous") for log in scored]
    table = as_table(previous.best, previous.joints)
    then = errors_of(same, [predict_log(table, previous.sag_chain, log) for log in same])
    added = {"previous_rms_rad": then["rms_rad"]}
    exercised = dict(zip(logs[0].joints, moving_joints(logs) & moving_joints(scored), strict=True))
    for joint in previous.joints:
        added[f"{joint}.previous_rms_rad"] = then[f"{joint}.rms_rad"]
        if not exercised[joint]:
            key = f"{joint}.peak_rad"
            added[key] = max(errors[key], previous.errors[key])
    return added


def _assembled(
    arm: ArmFit,
    spreads: Sequence[tuple[Sequence[Unknown], Array, Array]],
    errors: Mapping[str, float],
    source: str,
    previous: ActuatorCalibration | None,
    moving: Sequence[bool],
) -> ActuatorCalibration:
    unknowns = [
        replace(each, name=f"{joint}.{each.name}")
        for joint, (some, _, _) in zip(arm.joints, spreads, strict=True)
        for each in some
    ]
    _, bests, draws = zip(*spreads, strict=True)
    fields = spread_fields(unknowns, np.hstack(bests), np.hstack(draws))
    still = {joint for joint, moved in zip(arm.joints, moving, strict=True) if not moved}
    for name, parameter in previous.parameters.items() if previous else ():
        if name.rpartition(".")[0] in still:
            fields["parameters"][name] = parameter
    return ActuatorCalibration(
        kind="actuator",
        joints=arm.joints,
        sag_chain=tuple(arm.chain),
        errors={name: rounded(value) for name, value in errors.items()},
        errors_from=source,
        **fields,
    )


def _summary(calibration: ActuatorCalibration) -> list[str]:
    def compared(prefix: str) -> str:
        errors = calibration.errors
        ours, told = (1e3 * errors[f"{prefix}{each}rms_rad"] for each in ("", "baseline_"))
        text = f"{ours:.3g} mrad RMS, against {told:.3g} for q = cmd"
        if (earlier_rad := errors.get(f"{prefix}previous_rms_rad")) is not None:
            text += f" and {1e3 * earlier_rad:.3g} for the previous model"
        return text

    lines = [f"  {joint}: {compared(f'{joint}.')}" for joint in calibration.joints]
    tilting = ", ".join(name for name, _ in calibration.sag_chain) or "no joint"
    return [
        f"On {calibration.errors_from}: {compared('')}.",
        f"Sag is taken to depend on {tilting}.",
        "",
        *lines,
    ]


def _warnings(
    arm: ArmFit,
    calibration: ActuatorCalibration,
    logs: Sequence[Log],
    scored: Sequence[Log],
    profile: Profile | None,
) -> list[str]:
    warnings, errors = [], calibration.errors
    moving, tested = moving_joints(logs), moving_joints(scored)
    for index, joint in enumerate(arm.joints):
        if not moving[index]:
            fate = "keeps its earlier fit" if arm.has_earlier(index) else "is not identified"
            warnings.append(f"too little motion of {joint}, so it {fate}. Record it moving.")
        elif not tested[index]:
            warnings.append(
                f"{joint} is still in what was scored, so its error is untested. "
                "Give a --held-out log in which it moves."
            )
        elif errors[f"{joint}.rms_rad"] > _POOR_SHARE * errors[f"{joint}.baseline_rms_rad"]:
            warnings.append(
                f"{joint} is predicted little better than by q = cmd. Check its units, that it "
                "touched nothing, and that a bag has the speed scaling."
            )
    return warnings + (_against_profile(arm, calibration, profile) if profile else [])


def _against_profile(arm: ArmFit, calibration: ActuatorCalibration, profile: Profile) -> list[str]:
    warnings, control = [], profile.control
    resting_rad = dict(zip(arm.joints, arm.resting_error_rad().tolist(), strict=True))
    for joint in profile.arm.names:
        if resting_rad[joint] > control.settled_rad:
            warnings.append(
                f"{joint} can stop {resting_rad[joint]:.2g} rad from its command, and so stall a "
                f"move. Raise control.settled_rad, now {control.settled_rad:g}, above that."
            )
        if (most := calibration.best[f"{joint}.max_speed_rad_s"]) < control.joint_speed_rad_s:
            warnings.append(
                f"{joint} seems limited to {most:.2g} rad/s, below control.joint_speed_rad_s. "
                "If it is not, record again on a machine that keeps up, with the speed scaling."
            )
    return warnings
