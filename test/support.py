"""Helpers for tests. They use seeds 1000 to 1999, which no reported figure may use."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from hardware_profiles.loading import SHIPPED_PROFILES
from qualification.batch import run_trial
from qualification.host import LocalCell
from qualification.trial import TrialSpec
from twinloop_tasks.common.layout import work_frame
from twinloop_tasks.common.staging.ropes import RopeTask
from twinloop_tasks.common.staging.task import ShippedTask
from twinloop_types.motion import MotionRequest, TwinMode

SEED = 1000
COMMAND = [sys.executable, "-P", "-m", "twinloop_cli.main"]
PROFILE_TEXT = (SHIPPED_PROFILES / "ur5e_2f85.yaml").read_text()
MARK = "{entity: tool, position_m: [0.45, 0.1, 0.2], within_m: 0.002}"
JOB = f"""scene:
  brick:
    box_m: [0.04, 0.03, 0.02]
    mass_kg: [0.05, 0.1]
    start: {{x_m: [0.4, 0.5], y_m: [-0.2, -0.1], yaw_rad: [-1, 1]}}
success: [{{check: at, with: {MARK}}}]
"""
"""A task of a pack's own, which is quick to simulate: take the tool to a mark, beside a brick."""


def twinloop(*arguments, timeout_s=300):
    """Run the command with --json. Returns its status, its document and its standard error."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments), "--json"],
        capture_output=True,
        text=True,
        timeout=timeout_s,
        check=False,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, json.loads(done.stdout), done.stderr


def edited(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def line_of(text, fragment):
    return text[: text.index(fragment)].count("\n") + 1


def write_job(folder, procedure, rest="", timeout_s=60):
    """A pack that needs no shipped task."""
    folder.mkdir(exist_ok=True)
    (folder / "pack.yaml").write_text(
        f"format: 3\nname: probe\ngoal: A test.\nprocedure: {procedure}\ntimeout_s: {timeout_s}\n"
        f"verifier: {{check: at, with: {MARK}}}\n{JOB}{rest}"
    )
    return str(folder)


def write_pack(folder, procedure, rest=""):
    """A pack that is judged as thread_rope is."""
    (folder / "pack.yaml").write_text(
        f"format: 1\nname: probe\ngoal: A test.\nprocedure: {procedure}\ntimeout_s: 60\n"
        f"verifier: {{check: threaded, with: {{through_m: 0.09, behind_m: 0.09}}}}\n{rest}"
    )
    return str(folder)


class Furnished(ShippedTask):
    """Only the profile's fixtures. A rope would be most of a test's time."""

    told_within_m: float = 0.002
    told_within_deg: float = 1.0

    def draw(self, profile, scene, given):
        return self.with_eyelet(profile.cell, scene)

    def criterion(self, start, cell, goal):
        raise NotImplementedError


class Roped(Furnished, RopeTask):
    """With a rope, which lies before the eyelet."""

    tip_ahead_m: tuple[float, float] = (0.08, 0.16)
    tip_aside_m: float = 0.08
    tip_turn_deg: float = 60.0

    def draw(self, profile, scene, given):
        scene = super().draw(profile, scene, given)
        return self.laid(profile.cell, scene, work_frame(profile.cell), lambda _: True)


class Rig(LocalCell):
    """A cell whose wires a test can watch and cut."""

    def __init__(self, profile, seed=SEED, task=None, **options):
        super().__init__(profile, seed, task=task or Furnished(), **options)
        self.home_rad = profile.arm.per_joint("home_rad")
        self.muted = set()
        self.commands_arrive = True
        self.sent = []
        self.path_rad = []
        self.state = None

    def deliver(self, readings):
        silence = {name: [] if name in ("joints", "frames") else None for name in self.muted}
        super().deliver(replace(readings, **silence))

    def command(self, output):
        if output.trajectory:
            self.sent.append(output.trajectory)
        if self.commands_arrive:
            super().command(output)

    def tick(self):
        self.state = super().tick()
        self.path_rad.append(self.arm_rad)
        return self.state

    @property
    def arm_rad(self):
        return self.plant.world.robot.positions_rad

    def run_for(self, duration_s):
        end_s = self.now_s + duration_s
        while self.now_s < end_s - 1e-9:
            self.tick()

    def run_until(self, condition, timeout_s):
        """Returns how long it took."""
        start_s = self.now_s
        self.tick()
        while not condition():
            assert self.now_s - start_s < timeout_s, f"still {self.state.mode}: {self.state.fault}"
            self.tick()
        return self.now_s - start_s

    def ask(self, command):
        self.twin.request(MotionRequest(self.state.request_id + 1, command), self.now_s)

    def until_mode(self, mode, timeout_s=10):
        return self.run_until(lambda: self.state.mode is mode, timeout_s)

    def do(self, command):
        self.ask(command)
        self.until_mode(TwinMode.READY)
        assert self.state.refusal is None

    def drive(self, wait):
        return awaited(self, wait)

    def run_skill(self, skill, timeout_s=60):
        run = self.executor.start(skill, {}, self.now_s)
        self.run_until(lambda: run.result, timeout_s)
        return run.result


def assert_threaded(truth):
    """Checks a trial's truth by dense sampling, apart from the judge's own geometry."""
    nodes = np.array(truth["rope_points_m"]) - truth["eyelet_center_m"]
    along = np.linspace(0, len(nodes) - 1, 5000)
    points = np.stack([np.interp(along, range(len(nodes)), axis) for axis in nodes.T], axis=1)
    nearest = np.linalg.norm(points, axis=1).argmin()
    beyond = points @ truth["eyelet_axis"]
    assert np.linalg.norm(points[nearest]) < truth["eyelet_radius_m"]
    assert beyond[:nearest].max() > 0.08
    assert beyond[nearest:].min() < -0.08


def changed(model, **changes):
    """A profile with other values. A dict reaches into a section."""
    update = {
        key: changed(getattr(model, key), **value) if isinstance(value, dict) else value
        for key, value in changes.items()
    }
    return model.model_copy(update=update)


def write_profile(folder, overrides, name="site.yaml"):
    (folder / name).write_text(f"format: 1\nextends: ur5e_2f85\n{overrides}\n")
    return str(folder / name)


def succeeding(profile, skill, seed, **parameters):
    trial = run_trial(profile, TrialSpec(skill, seed, parameters=parameters))
    assert (trial["outcome"], trial["judged_success"]) == ("succeeded", True), trial["message"]
    return trial["truth"]


def borrowing(*tasks):
    """Their names as a test's parameters, each skipped if that task is absent."""
    return [pytest.param(task, marks=pytest.mark.task(task)) for task in tasks]


def awaited(cell, wait):
    """Ticks until a step's wait ends, and returns its result."""
    end_s = cell.now_s + 25
    try:
        while cell.now_s < end_s:
            next(wait)
            cell.tick()
    except StopIteration as stop:
        return stop.value
    raise AssertionError(f"waited 25 s for {wait.__qualname__} to end")
