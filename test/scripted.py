"""Steps that do as they are told, and an executor with no physics, for testing the tree."""

import numpy as np

from skill_executor.executor import Executor
from skill_executor.runs import Run
from skill_executor.steps.base import Check, Step
from twinloop_types.estimates import ContactEstimate, Purchase
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import IDENTITY
from twinloop_types.motion import MoveJoints, TwinMode, TwinState

TICK_S = 0.02


def twin_at_rest(stamp_s, **fields):
    """A twin's state, for a step that is run with no cell."""
    resting = {
        "mode": TwinMode.READY,
        "fault": None,
        "request_id": 0,
        "refusal": None,
        "twin_rad": np.zeros(6),
        "measured_rad": np.zeros(6),
        "cell_from_tool": IDENTITY,
        "gap_m": 0.03,
        "gap_command_m": 0.03,
        "lag_rad": 0.0,
        "rope_points_m": np.empty((0, 3)),
        "rope_error_m": np.nan,
    }
    return TwinState(stamp_s=stamp_s, **resting | fields)


class Say(Step):
    word: bool | int | float | str
    for_s: float = 0.0

    def run(self, context):
        context.said.append(self.word)
        yield from context.pause(self.for_s)


class Stumble(Step):
    code: FaultCode
    times: int = 1

    def run(self, context):
        yield
        if context.said.count(self.code) < self.times:
            context.said.append(self.code)
            raise FaultError(self.code, "stumbled")


class Divide(Step):
    def run(self, context):
        yield 1 / 0


class Doze(Step):
    NEEDS_TOUCH = False

    def run(self, context):
        yield from context.pause(1.0)


class Swing(Step):
    def run(self, context):
        yield from context.do(MoveJoints(np.zeros(6), 1.0))


class Unsaid(Check):
    word: str = "never"

    def objection(self, context):
        yield
        return f"{self.word} was said" if context.said[-1:] == [self.word] else None


class Restless(Check):
    def objection(self, context):
        yield from context.do(MoveJoints(np.zeros(6)))


SCRIPTED_STEPS = {step.__name__.lower(): step for step in (Say, Stumble, Divide, Doze, Swing)}
SCRIPTED_CHECKS = {"unsaid": Unsaid, "restless": Restless}


class ExecutorHarness:
    """Its twin takes every request at once."""

    def __init__(self, profile, folder):
        self.folder, self.executor = folder, Executor(profile, external=False)
        self.said, self.commands, self.now_s = [], [], 0.0
        self.load_n, self.pull_n, self.numb_s = 0.0, 0.0, (0.0, 0.0)

    def write(self, text, version=None):
        version = version or (3 if "success:" in text else 2)
        rest = {"verifier": "{check: unsaid}", "timeout_s": 10}
        text += "".join(f"\n{key}: {value}" for key, value in rest.items() if key not in text)
        (self.folder / "pack.yaml").write_text(f"format: {version}\nname: probe\ngoal: G.\n{text}")
        return str(self.folder)

    def run(self, text, version=None, parameters=(), **options):
        context, request_id, scene = self.executor.context, 0, ""
        context.said = self.said
        run = self.executor.start(
            self.write(text, version), dict(parameters), self.now_s, **options
        )
        while isinstance(run, Run) and not run.result:
            self.now_s += TICK_S
            assert self.now_s < 100
            context.latest_twin = twin_at_rest(self.now_s, request_id=request_id, scene=scene)
            if not self.numb_s[0] < self.now_s < self.numb_s[1]:
                context.latest_contact = ContactEstimate(
                    self.now_s, Purchase.NONE, 0.0, self.pull_n, self.load_n
                )
            for request in self.executor.tick(self.now_s):
                request_id, scene = request.id, getattr(request.command, "digest", scene)
                self.commands.append(request.command)
        return run.result if isinstance(run, Run) else run

    @property
    def sent(self):
        return [type(command).__name__ for command in self.commands]
