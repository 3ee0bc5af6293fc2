"""Gates of a rope in the profile's own gripper: breakaway, and the valid tension.

A taut chain of light segments buzzes above some load, and a buzzing rope creeps out of a grasp as
if friction were low.
"""

import numpy as np

from hardware_profiles.schema import Profile
from sim_bridge.gates.gate import Answer, Gate, Rig
from sim_bridge.gates.specimens import ropes, softest
from sim_bridge.world.cell import TIMESTEP_S, World
from sim_bridge.world.health import overflow_as_warning
from sim_bridge.world.rope import RopeMaterial
from sim_bridge.world.steppers import Backend, native

QUIET_M_S = 0.001
_TAIL_M = 0.07
_RAMP_S = 0.5
_SLIPPED_M = 0.0005
_ADVICE = (
    "See that `gripper.opening` closes well below `cell.rope.diameter_m`, that the model's pads "
    "have priority 2, solref 0.004 1 and solimp 0.99 0.999 0.001, and that the tool's site lies "
    "between their ends, with the fingers closing along its x"
)


class PullTest:
    """A straight rope in the closed gripper, without gravity, pulled along its length."""

    def __init__(
        self,
        profile: Profile,
        rope: RopeMaterial,
        pad_friction: float,
        step_s: float = TIMESTEP_S,
        backend: Backend = native,
    ) -> None:
        self.world = world = World(
            profile, rope=rope, pad_friction=pad_friction, table_friction=1.0
        ).copy(step_s)
        self._home_rad, gripper = profile.arm.per_joint("home_rad"), profile.gripper
        self._closed_rad = gripper.position(0.0)
        self._step_s, self._substeps = step_s, profile.physics.substeps
        world.model.opt.gravity[:] = 0
        with overflow_as_warning(world.data):
            world.robot.place(self._home_rad, gripper.position(rope.diameter_m + 0.001))
        tool, tail_m = world.robot.cell_from_tool, min(_TAIL_M, rope.length_m / 3)
        self._direction = tool.rotation[:, 1]
        ends_m = [[0, -tail_m, -0.01], [0, rope.length_m - tail_m, -0.01]]
        world.rope.lay(tool.apply(np.array(ends_m)))
        self._gripped = world.rope.bodies.start + int(tail_m / world.rope.segment_m)
        self._far_end = world.rope.bodies.stop - 1
        self._stepper, self._load_n = backend(world.model, world.data), 0.0
        closing_s = min((rope.diameter_m + 0.001) / gripper.speed_m_s, 5.0)
        for _ in range(round(closing_s / TIMESTEP_S + 0.2 / step_s)):
            self._step(self._far_end, 0.0)

    def pull(self, load_n: float) -> float:
        """Ramp to a load on the far end and hold it. Returns how fast it then creeps or buzzes.

        That is in m/s, and leaves out the slow swing that any string has after it is pinched.
        """
        steps = round(_RAMP_S / self._step_s)
        centres_m = []
        for force_n in [*np.linspace(self._load_n, load_n, steps), *[load_n] * steps]:
            self._step(self._far_end, force_n)
            centres_m.append(self.world.rope.centres_m())
        self._load_n = load_n
        velocities_m_s = np.diff(centres_m[-steps // 5 :], axis=0) / self._step_s
        zigzags_m_s = np.diff(velocities_m_s, 2, axis=0) / 4  # What reverses at every step.
        return float(max(np.abs(velocities_m_s @ self._direction).max(), np.abs(zigzags_m_s).max()))

    def breakaway_n(self, most_n: float, *, at_far_end: bool) -> float:
        """The load at which the rope slides, as it rises to a most."""
        data, body = self.world.data, self._far_end if at_far_end else self._gripped
        site = self.world.robot.tool_site
        start_m = data.xpos[self._gripped] - data.site_xpos[site]
        # The load rises ever more slowly, so that the rope's inertia adds little to the reading.
        for force_n in most_n * np.sqrt(np.linspace(0, 1, round(2 * _RAMP_S / self._step_s))):
            self._step(body, force_n)
            moved_m = data.xpos[self._gripped] - data.site_xpos[site] - start_m
            if moved_m @ self._direction > _SLIPPED_M:
                return float(force_n)
        return most_n

    def _step(self, body: int, force_n: float) -> None:
        self.world.data.xfrc_applied[body, :3] = force_n * self._direction
        self.world.robot.drive(self._home_rad, self._closed_rad)
        self._stepper(self._substeps)


def grasp_gates(profile: Profile) -> list[Gate]:
    cell, specimens = profile.cell, ropes(profile)
    frictions = dict.fromkeys(specimens, cell.rope.pad_friction[0])
    if calibration := profile.calibration.rope:
        frictions["calibrated rope"] = calibration.best["pad_friction"]
    gates = [_breakaway(profile, name, specimens[name], frictions[name]) for name in specimens]
    # A pad so slick that the rope is pulled out within its valid tension, as in a real slip.
    slick = cell.rope.max_tension_n / (2 * profile.gripper.force_n)
    gates.append(_breakaway(profile, "taut rope", softest(profile), slick, taut=True))
    limits_n = {"rope": cell.rope.max_tension_n}
    if cell.maybe_anchor:
        limits_n["anchor"] = cell.anchor.max_tension_n
    for section, most_n in limits_n.items():
        gates += [
            _tension(profile, name, rope, frictions[name], section, most_n)
            for name, rope in specimens.items()
        ]
    return gates


def _breakaway(
    profile: Profile, name: str, rope: RopeMaterial, friction: float, *, taut: bool = False
) -> Gate:
    """Unless taut, it is pulled between the pads, since the force is beyond the valid tension."""
    limit_n = 2 * friction * profile.gripper.force_n

    def measure(rig: Rig) -> list[float]:
        test = PullTest(rig.profile, rope, friction, rig.step_s, rig.backend)
        return [test.breakaway_n(1.2 * limit_n, at_far_end=taut)]

    force = Answer.within(0.05, "force", limit_n, "N")
    key = "cell.rope.max_tension_n" if taut else None
    return Gate(f"grasp breakaway, {name}", [force], measure, not taut, key, _ADVICE)


def _tension(
    profile: Profile, name: str, rope: RopeMaterial, friction: float, section: str, most_n: float
) -> Gate:
    # A slip that Coulomb's law allows is no fault of the solver's.
    friction = max(friction, most_n / profile.gripper.force_n)

    def measure(rig: Rig) -> list[float]:
        test = PullTest(rig.profile, rope, friction, rig.step_s, rig.backend)
        return [1000 * test.pull(most_n), test.world.rope_tension_n()]

    answers = [
        Answer("buzz", 0, 1000 * QUIET_M_S, "mm/s"),
        Answer.within(0.02, "tension", most_n, "N"),
    ]
    key = f"cell.{section}.max_tension_n"
    # A softer rope buzzes in a rehearsal's long step, which then refuses the motion.
    rehearsed = name == "stiffest rope"
    return Gate(
        f"valid tension, {section} limit, {name}", answers, measure, rehearsed, key, _ADVICE
    )
