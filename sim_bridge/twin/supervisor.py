"""The bounds that hold while the twin moves the robot, beyond those on its feedback and lag."""

from hardware_profiles.schema import Profile
from sim_bridge.planning.kinematics import Kinematics
from sim_bridge.twin.feedback import RobotFeedback
from twinloop_types.faults import Fault, FaultCode
from twinloop_types.geometry import Pose

_WORKSPACE_SLACK_M = 0.005


class MotionSupervisor:
    def __init__(self, profile: Profile, feedback: RobotFeedback, kinematics: Kinematics) -> None:
        self._control, self._feedback, self._kinematics = profile.control, feedback, kinematics
        self._posed_rad = feedback.positions_rad
        self._cell_from_tool = kinematics.forward(self._posed_rad)
        self._allowed_outside_m = 0.0
        self._ticks = 0

    @property
    def cell_from_tool(self) -> Pose:
        """From the measured joints."""
        measured_rad = self._feedback.positions_rad
        if (measured_rad != self._posed_rad).any():
            self._posed_rad = measured_rad
            self._cell_from_tool = self._kinematics.forward(measured_rad)
        return self._cell_from_tool

    def begin(self) -> None:
        """A tool that starts outside the workspace may go no further out."""
        self._allowed_outside_m, self._ticks = self._outside_m() + _WORKSPACE_SLACK_M, 0

    def check(self, elapsed_s: float) -> Fault | None:
        self._ticks += 1
        # Planning delays one of the first two ticks, when the arm has not begun to move.
        if elapsed_s > self._control.state_timeout_s and self._ticks > 2:
            return Fault(FaultCode.TWIN_LATE, f"the twin did not run for {elapsed_s:.2f} s")
        if self._outside_m() > self._allowed_outside_m:
            return Fault(FaultCode.OUTSIDE_WORKSPACE, "the tool has left control.workspace")
        return None

    def _outside_m(self) -> float:
        workspace = self._control.workspace
        return workspace.outside_m(self.cell_from_tool.position_m) if workspace else 0.0
