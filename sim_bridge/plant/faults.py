"""How each injected fault unfolds. It happens once, and moves things only by force.

A fault is a generator, which yields once a physics step.
"""

from collections.abc import Callable, Iterator

import numpy as np

from hardware_profiles.schema import Cell
from sim_bridge.plant.scene import Scene
from sim_bridge.plant.streams import Stream, random_stream
from sim_bridge.world.cell import TIMESTEP_S, World
from twinloop_types import polyline
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, unit, yaw_rotation

NO_FAULT, JAWS_OPEN, NO_MOTION = CONTROLS = "none", "jaws_open", "no_motion"
"""The last two must make any trial fail, which tests its judge."""
FAULTS = (*CONTROLS, "moved_object", "sensor_dropout")
GRASP_FAULTS = ("slip", "missed_grasp")
ROPE_FAULTS = ("snag", "hidden_tip")

_POLL_STEPS = 5
_SLICK_FRICTION = 1e-4
"""Even at its least force the gripper squeezes with hundreds of times the rope's weight."""
_LIFTED_M = 0.015
_ONSET_S = (0.2, 1.0)
_DROPOUT_S = (2.5, 4.0)
_SHOVE_M = (0.03, 0.05)
_SHOVE_FROM_M = 0.15
_SNATCH_M = 0.11
_SNAG_N = (1.2, 1.8)
_SNAGGED = (0.24, 0.8)
"""The stretch, in shares of the rope from its tip."""
_HAND_RAD_S, _HAND_M_S2 = 150.0, 60.0


def faults_on(*, part: bool, rope: bool) -> tuple[str, ...]:
    """Those that need a subject, and can act on a loose part or a rope, as there is one."""
    return ("moved_object", *GRASP_FAULTS) * (part or rope) + ROPE_FAULTS * rope


class Injector:
    """Each fault is the method of its name. A task adds its own by deriving from this."""

    def __init__(self, fault: str, scene: Scene, world: World, cell: Cell) -> None:
        if fault == "snag" and scene.tie:
            raise InputError(
                f"Seed {scene.seed}: the rope is anchored, and a snag needs a free one. "
                "Add --param mode=distance."
            )
        possible = faults_on(part=bool(scene.subject), rope=bool(world.maybe_rope))
        if fault in faults_on(part=True, rope=True) and fault not in possible:
            needs = "a rope" if fault in ROPE_FAULTS else "a loose part or a rope"
            raise InputError(
                f"Seed {scene.seed}: the fault {fault} needs {needs}, and the scene has none. "
                "Choose another fault."
            )
        self.begun = fault in (JAWS_OPEN, NO_MOTION)
        self.silent = ""
        """`camera`, which is the main one, or `touch`, while that sends nothing."""
        self.hidden_m: Array | None = None
        """What something hides from the camera."""
        self._scene, self._world, self._table_m = scene, world, cell.table_height_m
        self._random = random_stream(scene.seed, Stream.FAULT)
        self._part = world.bodies[scene.subject] if scene.subject else None
        self._script = iter(()) if fault in CONTROLS else getattr(self, fault)()

    def step(self) -> None:
        next(self._script, None)

    def slip(self) -> Iterator[None]:
        """The pads turn slick, until what they held has left them."""
        yield from self._carried_for(self._random.uniform(*_ONSET_S))
        self.begun = True
        self._world.set_pad_friction(_SLICK_FRICTION)
        yield from until(lambda: not self._world.pinches())
        self._world.set_pad_friction(self._scene.pad_friction)

    def sensor_dropout(self) -> Iterator[None]:
        onset_s, sensor = self._random.uniform(*_ONSET_S), self._random.choice(["camera", "touch"])
        yield from self.before_dropout(str(sensor), onset_s)
        self.begun, self.silent = True, str(sensor)
        yield from (None for _ in range(round(self._random.uniform(*_DROPOUT_S) / TIMESTEP_S)))
        self.silent = ""

    def before_dropout(self, sensor: str, onset_s: float) -> Iterator[None]:
        """Until the moment at which that sensor is missed most."""
        if not (self._part or self._world.maybe_rope):
            yield from [None] * round(onset_s / TIMESTEP_S)
        elif not (self._part and sensor == "camera"):  # A part is carried without looking.
            yield from self._carried_for(onset_s)

    def hidden_tip(self) -> Iterator[None]:
        yield from self._carried_for(0.0)
        self.begun = True
        for _ in until(self._let_go):
            self.hidden_m = self._world.rope.centres_m()[0]
            yield
        self.hidden_m = None

    def snag(self) -> Iterator[None]:
        """A stretch drags as if a weight lay on it, until the fingers let go."""
        yield from self._carried_for(0.0)
        self.begun, world = True, self._world
        bodies = np.arange(world.model.nbody)[world.rope.bodies]
        bodies = bodies[slice(*(round(share * len(bodies)) for share in _SNAGGED))]
        most_n = self._random.uniform(*_SNAG_N) / len(bodies)
        stiffness_n_m = world.model.body_mass[bodies[0]] * _HAND_RAD_S**2
        stuck_m = last_m = world.data.xpos[bodies]
        for _ in until(self._let_go):
            places_m = world.data.xpos[bodies]
            spring_n = _capped(stiffness_n_m * (stuck_m - places_m), most_n)
            damper_n = stiffness_n_m / _HAND_RAD_S * (last_m - places_m) / TIMESTEP_S
            stuck_m, last_m = places_m + spring_n / stiffness_n_m, places_m
            world.data.xfrc_applied[bodies, :3] = _capped(spring_n + damper_n, most_n)
            yield
        world.data.xfrc_applied[bodies] = 0

    def moved_object(self) -> Iterator[None]:
        """The rope or the part is pushed aside while the hand is on its way to it."""
        yield from until(lambda: self._tool_height_m() < _SHOVE_FROM_M)
        way = yaw_rotation(self._random.uniform(0, 2 * np.pi))[:, 0]
        shift_m, start_m = self._random.uniform(*_SHOVE_M) * way, self._places_m()
        yield from self._push(lambda share: start_m + share * shift_m, 0.25)

    def missed_grasp(self) -> Iterator[None]:
        """It is drawn out from between the fingers as they come down around it."""
        world, part = self._world, self._part
        top_m = part.pose.position_m[2] + part.entity.top_m - self._table_m if part else 0.012
        yield from until(lambda: self._tool_height_m() < top_m)
        start_m = self._places_m()
        if part:
            way = world.robot.cell_from_tool.rotation[:, 1]
            yield from self._push(lambda share: start_m + share * 0.6 * _SNATCH_M * way, 0.3)
            return
        track_m = np.vstack([start_m, start_m[-1] + _SNATCH_M * unit(start_m[-1] - start_m[-2])])
        arcs_m = polyline.arc_lengths_m(start_m)
        yield from self._push(
            lambda share: polyline.point_at(track_m, arcs_m + share * _SNATCH_M), 0.3
        )

    def _push(self, wanted_m: Callable[[float], Array], duration_s: float) -> Iterator[None]:
        """Level forces, as of a hand, draw the bodies along. A part is pushed at its foot."""
        world, bodies, part = self._world, self._bodies(), self._part
        masses_kg = world.model.body_mass[bodies, None]
        if self._scene.tie and not part:
            masses_kg = masses_kg * (np.arange(len(masses_kg)) < len(masses_kg) // 2)[:, None]
        self.begun, last_m = True, self._places_m()
        for phase in np.linspace(0, 1.2, round(1.2 * duration_s / TIMESTEP_S)).clip(max=1):
            places_m = self._places_m()
            error_m = wanted_m((1 - np.cos(np.pi * phase)) / 2) - places_m
            wanted_m_s2 = _HAND_RAD_S * (_HAND_RAD_S * error_m - (places_m - last_m) / TIMESTEP_S)
            force_n = masses_kg * _capped(wanted_m_s2 * [1, 1, 0], _HAND_M_S2)
            world.data.xfrc_applied[bodies, :3], last_m = force_n, places_m
            if part:
                foot_m = [0, 0, -part.entity.size_m[2] / 2]
                world.data.xfrc_applied[bodies, 3:] = np.cross(foot_m, force_n)
            yield
        world.data.xfrc_applied[bodies] = 0

    def _bodies(self) -> slice:
        part = self._part
        return slice(part.id, part.id + 1) if part else self._world.rope.bodies

    def _places_m(self) -> Array:
        return np.array(self._world.data.xpos[self._bodies()])

    def _tool_height_m(self) -> float:
        return float(self._world.robot.cell_from_tool.position_m[2] - self._table_m)

    def _let_go(self) -> bool:
        return not self._world.pinches()

    def _carried_for(self, duration_s: float) -> Iterator[None]:
        def carried() -> bool:
            world = self._world
            lifted = not self._part or world.robot.owns_geom[world.geoms_on(self._part)].all()
            return bool(lifted) and self._tool_height_m() > _LIFTED_M and world.pinches()

        while duration_s >= 0:
            yield from [None] * _POLL_STEPS
            duration_s -= _POLL_STEPS * TIMESTEP_S * carried()


def until(condition: Callable[[], bool]) -> Iterator[None]:
    while not condition():
        yield from [None] * _POLL_STEPS


def _capped(vectors: Array, most: float) -> Array:
    return vectors * (most / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), most))
