"""All that comes before a motion: the leashes, the plan and the rehearsal."""

from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.planning.paths import BlendedPath, Path
from sim_bridge.twin.activities import Travel
from sim_bridge.twin.fingers import Fingers
from sim_bridge.twin.leash import Leash
from sim_bridge.twin.model import TwinModel
from sim_bridge.twin.planner import Planner
from sim_bridge.twin.timeline import check_chunk
from twinloop_types.entities import TABLE
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.geometry import Array
from twinloop_types.motion import ArmMove, Chunk, Comply, MoveTool
from twinloop_types.work import Work, at_once


class Preparation:
    """`gap_m` is the fingers' measured gap."""

    def __init__(
        self,
        profile: Profile,
        kinematics: Kinematics,
        model: TwinModel,
        fingers: Fingers,
        *,
        unconfirmed: bool,
    ) -> None:
        self.planner = Planner(profile, kinematics, model)
        self._profile, self._leash = profile, Leash(profile, kinematics)
        self._model, self._fingers, self._unconfirmed = model, fingers, unconfirmed

    def alone(self, move: ArmMove, start_rad: Array, gap_m: float) -> Work[Travel]:
        return self._checked(move, self.planner.plan(start_rad, move), gap_m, None)

    def following(
        self, move: ArmMove, after: Travel, gap_m: float
    ) -> Work[tuple[Travel, Travel | None]]:
        """From the end of a travel; and the two as one, if they blend."""
        planning = self.planner.plan(after.path.knots_rad[-1], move)
        travel = yield from self._checked(move, planning, gap_m, after)
        fingers = self._fingers.target_for(move)
        return travel, (yield from self.planner.blended(after, travel, fingers))

    def resumed(self, travel: Travel, start_rad: Array, gap_m: float) -> Work[Travel]:
        return self._checked(travel.move, self.planner.resumed(travel, start_rad), gap_m, None)

    def compliant(self, move: Comply, start_rad: Array, gap_m: float) -> BlendedPath:
        """Its line, before any yielding."""
        if self._unconfirmed:
            message = "compliance is refused until cell.confirmed is true"
            raise FaultError(FaultCode.CELL_UNCONFIRMED, message)
        path = at_once(self.planner.plan(start_rad, MoveTool(move.cell_from_tool)))
        assert isinstance(path, BlendedPath)
        self._leash.check_tie(path.knots_rad, self._model.anchor_m, gap_m)
        self.planner.check_workspace(path.knots_rad)
        return path

    def check_chunk(self, chunk: Chunk, start_rad: Array, gap_m: float) -> None:
        """The shield does the rest, as the chunk is played."""
        profile, known = self._profile, (TABLE, *self._model.entities)
        if self._unconfirmed:
            message = "a policy is refused until cell.confirmed is true"
            raise FaultError(FaultCode.CELL_UNCONFIRMED, message)
        if profile.control.mode == "step" or (chunk.touching and not profile.maybe_wrist):
            message = "a policy needs control.mode: lead, and a `wrist` to touch anything"
            raise FaultError(FaultCode.PROFILE_UNFIT, message)
        for name in (name for name in chunk.touching if name not in known):
            raise FaultError(FaultCode.BAD_GOAL, f"the twin has no {name!r:.60} to touch")
        max_gap_m = profile.gripper.max_gap_m if profile.maybe_gripper else -1.0
        check_chunk(chunk, len(start_rad), max_gap_m, profile.control.max_load_n)
        rows_rad = [start_rad, *chunk.positions_rad.reshape(-1, len(start_rad))]
        to_m = chunk.gaps_m.min() if len(chunk.gaps_m) else -1.0
        self._leash.check_tie(rows_rad, self._model.anchor_m, gap_m, to_m)

    def _checked(
        self, move: ArmMove, planning: Work[Path], gap_m: float, after: Travel | None
    ) -> Work[Travel]:
        path = yield from planning
        if self._unconfirmed:
            self._leash.check_short(path)
        # Only a skill that has seen the rope tightens it, in straight steps and by feel.
        straight = not isinstance(path, BlendedPath) or all(leg.line_to for leg in path.legs)
        if not (straight and self._model.rope_known):
            self._leash.check_tie(path.knots_rad, self._model.anchor_m, gap_m, move.gap_m)
        return (yield from self.planner.prepare(move, path, self._fingers.target_for(move), after))
