"""What a driver must do. This module is public: plug-ins subclass these.

Register a class under the entry-point group `twinloop.arm_drivers` or `twinloop.gripper_drivers`,
and give its name as `driver` in the profile. No method may block.
"""

import importlib
from abc import ABC, abstractmethod
from types import ModuleType

from rclpy.node import Node

from hardware_profiles.schema import Profile
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array
from twinloop_types.signals import Trajectory


class Driver(ABC):
    needs: tuple[str, ...] = ()
    """Modules that must be installed."""
    fallback: str | None = None
    """The driver that a simulated cell uses where one of those is not."""

    @abstractmethod
    def __init__(self, node: Node, profile: Profile) -> None: ...

    @abstractmethod
    def trouble(self) -> str | None:
        """Why commands cannot be delivered now, if they cannot. Asked on every tick."""


class TrajectoryDriver(Driver):
    """For a controller that interpolates."""

    @abstractmethod
    def send(self, trajectory: Trajectory) -> None:
        """Replace the running trajectory. Each starts at once and ends at rest."""


class SetpointDriver(Driver):
    """For a controller that takes positions. `send` is called at `arm.setpoint_rate_hz`, from
    another thread than the other methods."""

    @abstractmethod
    def send(self, positions_rad: Array) -> None: ...


class GripperDriver(Driver):
    """Positions are the driven joint's, as the gripper reports them."""

    @property
    def busy(self) -> bool:
        """While true, fingers that are still are not taken to have arrived."""
        return False

    def tick(self, position: float | None) -> None:
        """Called last on every tick, with where the fingers are, unless they have fallen silent."""
        return

    @abstractmethod
    def send(self, position: float) -> None:
        """Start the driven joint towards this target."""

    def repeat(self, position: float) -> None:
        """Called on every later tick while the fingers move."""
        self.send(position)

    def hold(self, position: float) -> None:
        """Stop the moving fingers, which were last seen at this position."""
        self.send(position)


class MissingPackageError(InputError):
    pass


def optional_module(name: str, user: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        package = name.partition(".")[0]
        raise MissingPackageError(
            f"{user} needs the ROS package {package}, which the `standalone` extra lacks. Source "
            "the ROS 2 workspace that has the robot's driver, or choose another in the profile."
        ) from error
