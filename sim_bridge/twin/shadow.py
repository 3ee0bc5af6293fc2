"""The twin in `shadow` mode."""

from hardware_profiles.schema import Profile
from sim_bridge.twin.twin import MAX_CATCH_UP_PERIODS, Twin
from twinloop_types.estimates import RopeEstimate
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.motion import Halt, MotionRequest, TwinMode

_RESYNC_M = 0.03


class Shadow(Twin):
    """Follows the robot and never commands it, so there is nothing to stop or to latch."""

    def request(self, request: MotionRequest, now_s: float) -> None:
        self._request_id = max(self._request_id, request.id)
        refusal = Fault(FaultCode.SHADOW_MODE, "a shadowing cell never moves the robot")
        self._refusal = None if isinstance(request.command, Halt) else refusal

    def stop(self, fault: Fault) -> None:
        return

    def resume(self, now_s: float) -> Fault | None:
        return None

    def observe_rope(self, estimate: RopeEstimate) -> None:
        if self._mode is TwinMode.SHADOWING and estimate.found and estimate.registered:
            self._rope.error_m = self.model.correct_rope(estimate)
            if not self._rope.error_m < _RESYNC_M and estimate.visible.all():
                self.model.sync_rope(estimate)

    def tick(self, now_s: float) -> None:
        elapsed_s, self._now_s = max(now_s - self._now_s, 0.0), now_s
        fingers, measured_rad = self._fingers, self.feedback.positions_rad
        fingers.resynchronize(now_s)
        if fingers.pinch_rope(fingers.target):
            # The fingers stop on a rope, and the twin's must go on to squeeze it.
            fingers.target = self._profile.gripper.position(0.0)
        if not self.feedback.believable(now_s):
            self._mode = TwinMode.WAITING
        elif self._mode is TwinMode.WAITING or not self.model.healthy:
            self.model.reset(measured_rad, fingers.target)
            self._mode = TwinMode.SHADOWING
        else:
            most_s = MAX_CATCH_UP_PERIODS * self._profile.control.period_s
            self.model.advance(measured_rad, fingers.target, min(elapsed_s, most_s))


def make_twin(profile: Profile, *, external: bool = False) -> Twin:
    return (Shadow if profile.control.mode == "shadow" else Twin)(profile, external=external)
