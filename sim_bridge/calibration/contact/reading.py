"""Tosses from CSV or from a ROS 2 bag, checked and ready to be fitted."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hardware_profiles.calibration.contact import Rig
from sim_bridge.calibration.contact import checks
from sim_bridge.calibration.contact.toss import (
    POSE_COLUMNS,
    POSITION,
    RATE_COLUMNS,
    SPIN,
    VELOCITY,
    Toss,
)
from sim_bridge.calibration.sheets import Sheet, read_sheet
from twinloop_io.bags import bag_messages, is_bag, open_bag
from twinloop_io.tables import MAX_ROWS
from twinloop_types.errors import InputError
from twinloop_types.geometry import GRAVITY_M_S2

_POSE_TYPES = ("geometry_msgs/msg/PoseStamped", "nav_msgs/msg/Odometry")
_MOST_S = 4.0
_KEPT_REST_S = 0.5
_KEPT_FLIGHT_S = 0.05


def read_toss(path: Path, rig: Rig, topic: str | None = None) -> tuple[Toss, list[str]]:
    """And warnings about it."""
    warnings: list[str] = []
    if bag := is_bag(path):
        toss = _bag_toss(path, topic)
    else:
        sheet = read_sheet(path, ("t", *POSE_COLUMNS), checks.LEAST_ROWS)
        toss = sheet_toss(sheet, rates=any(map(sheet.has, RATE_COLUMNS)))
    checks.check_rows(toss)
    checks.check_period(toss)
    if toss.states.shape[1] == len(POSE_COLUMNS):
        toss, derived = _with_rates(toss), True
    else:
        try:
            checks.check_rates(toss)
            derived = False
        except InputError:
            if not bag:
                raise
            # Drivers differ on the twist's frame, or leave it empty, and a bag is hard to edit.
            warnings.append(f"{path}: the twist disagrees with the poses, so it is not used.")
            toss, derived = _with_rates(toss), True
    if bag:
        toss = _from_last_of_flight(toss, rig)
    checks.check_landing(toss, rig)
    checks.check_free_fall(toss, rig)
    if derived:
        toss = _with_smooth_start(toss, rig)
    checks.check_start(toss, rig)
    toss = _without_long_rest(toss, rig)
    return toss, warnings + checks.flaws(toss, rig)


def sheet_toss(sheet: Sheet, *, rates: bool = True, rows: slice = slice(None)) -> Toss:
    states = sheet.numbers(*POSE_COLUMNS, *(RATE_COLUMNS if rates else ()), rows=rows)
    return Toss(sheet.path, [row.place for row in sheet.rows[rows]], sheet.times_s()[rows], states)


def _bag_toss(path: Path, topic: str | None) -> Toss:
    with open_bag(path) as reader:
        posed = [each for each in reader.connections if each.msgtype in _POSE_TYPES]
        chosen = [each for each in posed if topic in (None, each.topic, each.topic.lstrip("/"))]
        if len({(each.topic, each.msgtype) for each in chosen}) != 1:
            raise InputError(
                f"{path}: its topics of PoseStamped or Odometry are: "
                f"{', '.join(sorted({each.topic for each in posed})) or 'none':.400}. "
                "Record the box's pose, and name its topic with --topic."
            )
        places, stamps_ns, rows = [], [], []
        for number, (name, _, message) in enumerate(bag_messages(path, reader, chosen), 1):
            places.append(f"{path}: message {number} of {name}")
            if message is None:
                raise InputError(f"{places[-1]}: it is damaged. Record the toss again.")
            if number > MAX_ROWS:
                raise InputError(f"{path}: over {MAX_ROWS:,} poses. Record one toss a bag.")
            stamps_ns.append(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)
            rows.append(_state(message))
    if len(rows) < checks.LEAST_ROWS:
        raise InputError(f"{path}: {len(rows)} poses. Record at least {checks.LEAST_ROWS}.")
    toss = Toss(path, places, np.subtract(stamps_ns, stamps_ns[0]) * 1e-9, np.array(rows))
    if len(stuck := np.flatnonzero((steps_s := np.diff(toss.times_s)) <= 0)):
        how = "runs backwards" if steps_s[stuck[0]] < 0 else "stands still"
        raise toss.refusal(stuck[0] + 1, f"time {how}", "Stamp each pose when it is measured")
    checks.check_rows(toss)
    if toss.states.shape[1] > len(POSE_COLUMNS):  # Odometry's twist is in the child's frame.
        toss.states[:, VELOCITY] = toss.rotations.apply(toss.states[:, VELOCITY])
    return toss


def _state(message: Any) -> list[float]:
    twist = message.twist.twist if hasattr(message, "twist") else None
    pose = message.pose.pose if twist else message.pose
    vectors = [pose.position, pose.orientation, *([twist.linear, twist.angular] if twist else [])]
    values = [value for each in vectors for value in (each.x, each.y, each.z)]
    values.insert(3, pose.orientation.w)
    return values


def _with_rates(toss: Toss) -> Toss:
    """By backward differences, which an impact cannot reach before it happens."""
    turns = (toss.rotations[:-1].inv() * toss.rotations[1:]).as_rotvec()
    changes = np.hstack([np.diff(toss.states[:, POSITION], axis=0), turns])
    rates = changes / np.diff(toss.times_s)[:, None]
    poses = toss.states[:, : len(POSE_COLUMNS)]
    return replace(toss, states=np.hstack([poses, np.vstack([rates[0], rates])]))


def _with_smooth_start(toss: Toss, rig: Rig) -> Toss:
    """All of a rollout hangs on its first velocity, so that comes from several poses."""
    rows = int(np.searchsorted(toss.times_s, _KEPT_FLIGHT_S, side="right"))
    landing = checks.landing_row(toss, rig)
    early = toss.cut(slice(max(min(rows, landing + 1), 2) if landing else max(rows, 3)))
    moves_m = early.states[:, POSITION].copy()
    turns = (early.rotations[0].inv() * early.rotations).as_rotvec()
    if landing:
        moves_m[:, 2] += GRAVITY_M_S2 * early.times_s**2 / 2
    degree = 1 if landing else 2  # A box that starts on the table is slowing already.
    states = toss.states.copy()
    states[0, VELOCITY], states[0, SPIN] = (
        np.polyfit(early.times_s, each, degree)[-2] for each in (moves_m, turns)
    )
    return replace(toss, states=states)


def _from_last_of_flight(toss: Toss, rig: Rig) -> Toss:
    """A bag also holds the box being picked up and swung."""
    top = int(np.argmax(toss.clearance_m(rig)))
    if not (landing := checks.landing_row(toss.cut(slice(top, None)), rig)):
        return toss
    first = np.searchsorted(toss.times_s, toss.times_s[top + landing] - _KEPT_FLIGHT_S)
    return toss.cut(slice(min(int(first), top + landing - 1), None))


def _without_long_rest(toss: Toss, rig: Rig) -> Toss:
    """It would cost time, and flatter or swamp the errors."""
    if (rest := checks.rest_row(toss, rig)) is not None:
        rows = int(np.searchsorted(toss.times_s, toss.times_s[rest] + _KEPT_REST_S))
        toss = toss.cut(slice(rows))
    if toss.times_s[-1] > _MOST_S:
        raise toss.refusal(
            -1,
            f"the toss lasts {toss.times_s[-1]:.3g} s, which is over {_MOST_S:g} s",
            "Give each toss a recording of its own, from its release until it rests",
        )
    return toss
