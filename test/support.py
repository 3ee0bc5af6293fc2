"""Helpers for tests. They use seeds 1000 to 1999, which no reported figure may use."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np

from hardware_profiles.loading import SHIPPED_PROFILES
from qualification.host import LocalCell
from sim_bridge.plant.truth import Truth
from twinloop_types.geometry import IDENTITY
from twinloop_types.motion import MotionRequest, TwinMode

SEED = 1000
COMMAND = [sys.executable, "-P", "-m", "twinloop_cli.main"]
PROFILE_TEXT = (SHIPPED_PROFILES / "ur5e_2f85.yaml").read_text()
EMPTY_TABLE = Truth(
    seed=0,
    scene_s=0.0,
    entities={},
    cell_from_tool=IDENTITY,
    peak_contact_n=0.0,
    rope_points_m=np.empty((0, 3)),
    robot_touches_rope=False,
    peak_tension_n=0.0,
    anchor_pull_n=np.nan,
    physics_healthy=True,
    qpos=np.empty(0),
)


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


def write_pack(folder, procedure, rest=""):
    (folder / "pack.yaml").write_text(
        f"format: 1\nname: probe\ngoal: A test.\nprocedure: {procedure}\ntimeout_s: 60\n"
        f"verifier: {{check: threaded, with: {{through_m: 0.09, behind_m: 0.09}}}}\n{rest}"
    )
    return str(folder)


class Rig(LocalCell):
    """A cell whose wires a test can watch and cut."""

    def __init__(self, profile, seed=SEED, **options):
        super().__init__(profile, seed, **options)
        self.home_rad = profile.arm.per_joint("home_rad")
        self.muted = set()
        self.commands_arrive = True
        self.sent = []
        self.path_rad = []
        self.state = None

    def deliver(self, readings):
        silence = {name: [] if name == "joints" else None for name in self.muted}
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
        """Tick until a step's wait ends, and return its result."""
        try:
            while self.now_s < 25:
                next(wait)
                self.tick()
        except StopIteration as stop:
            return stop.value
        raise AssertionError(f"waited 25 s for {wait.__qualname__} to end")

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
