"""The whole profile."""

from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, field_validator, model_validator

from hardware_profiles.calibration.kinds import Calibrations
from hardware_profiles.documents import Document
from hardware_profiles.schema.admission import AdmissionRules
from hardware_profiles.schema.camera import MOST_CAMERAS, Camera, CameraName, camera_key
from hardware_profiles.schema.cell import Cell
from hardware_profiles.schema.control import Control
from hardware_profiles.schema.physics import Physics
from hardware_profiles.schema.robot import Arm, Gripper
from hardware_profiles.schema.survey import Survey
from hardware_profiles.schema.touch import GelSensor, TouchSensor, WristSensor
from hardware_profiles.schema.values import Qos, Topic, declared
from twinloop_types.errors import InputError
from twinloop_types.images import MAIN_CAMERA
from twinloop_types.text import listed

_DEFAULT_PHYSICS, _UNCALIBRATED = Physics(), Calibrations()
KINDS_OF_CAMERA = {
    "fixed_camera": "a main `camera` that is fixed and has depth",
    "carried_camera": "a camera that has a `link` and depth",
}
"""What a step may need besides a profile's sections, in words."""


class Profile(Document):
    """Only the arm is required. Asking for a part that is not declared is an InputError."""

    NEWEST_FORMAT: ClassVar[int] = 1

    name: str = Field(min_length=1, max_length=80)
    model: Path
    """The robot's model: a shipped one's name, or a path from the profile's folder."""
    arm: Arm
    maybe_gripper: Gripper | None = Field(None, alias="gripper")
    maybe_camera: Camera | None = Field(None, alias="camera")
    """The camera named `main`."""
    other_cameras: dict[CameraName, Camera] | None = Field(None, alias="cameras")
    maybe_wrist: WristSensor | None = Field(None, alias="wrist")
    maybe_touch: TouchSensor | None = Field(None, alias="touch")
    maybe_gel: GelSensor | None = Field(None, alias="gel")
    qos: dict[Topic, Qos] = Field(default_factory=dict)
    """Overrides, by topic."""
    control: Control = Control()
    cell: Cell
    maybe_admission: AdmissionRules | None = Field(None, alias="admission")
    maybe_physics: Physics | None = Field(None, alias="physics")
    maybe_calibration: Calibrations | None = Field(None, alias="calibration")
    survey: Survey | None = None
    """With it, the cell says when it has drifted from this profile."""

    @field_validator("other_cameras", mode="before")
    @classmethod
    def _are_others(cls, cameras: Any) -> Any:
        if isinstance(cameras, dict) and MAIN_CAMERA in cameras:
            raise ValueError(
                f"`{MAIN_CAMERA}` is the name of the camera in the section `camera`; describe it "
                "there, or give this one another name"
            )
        if isinstance(cameras, dict) and len(cameras) >= MOST_CAMERAS:
            raise ValueError(f"a profile may have {MOST_CAMERAS} cameras in all; remove some")
        return cameras or None

    @model_validator(mode="after")
    def _cameras_differ(self) -> Self:
        if self.other_cameras and not self.maybe_camera:
            raise ValueError("`cameras` are those beside `camera`; move one of them there")
        owners: dict[str, str] = {}
        for name, camera in self.cameras.items():
            for topic in camera.topics.values():
                if owners.setdefault(topic, name) != name:
                    raise ValueError(
                        f"the cameras {owners[topic]} and {name} both use {topic}; give each "
                        "its own topics"
                    )
        return self

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.maybe_touch and self.maybe_gel:
            raise ValueError("a pad has either `touch` or `gel`; set one of them to null")
        if (self.maybe_touch or self.maybe_gel) and not self.maybe_gripper:
            key = "touch" if self.maybe_touch else "gel"
            raise ValueError(f"`{key}` sits on the gripper's pads; add `gripper` or remove it")
        if self.maybe_gripper and self.gripper.joint in self.arm.names:
            raise ValueError(f"{self.gripper.joint} is the gripper's; remove it from arm.joints")
        chained = self.arm.driver in ("trajectory_topic", "trajectory_action")
        if self.arm.admittance_controller and not (
            chained and self.maybe_wrist and self.wrist.sign == 1
        ):
            raise ValueError(
                "arm.admittance_controller needs a trajectory driver, and a `wrist` whose sign is "
                "1; declare those, or remove it"
            )
        if unused := set(self.qos) - set(self.topics().values()):
            raise ValueError(f"`qos` names {min(unused)}, which nothing uses; correct or remove it")
        actuator = self.calibration.actuator
        if actuator and (absent := set(self.arm.names) - set(actuator.joints)):
            raise ValueError(
                f"calibration.actuator has no {min(absent)}; fit it to logs of this arm's joints"
            )
        return self

    def topics(self) -> dict[str, str]:
        """Every driver's topic or action, by its key."""
        parts = {
            "arm": self.arm,
            "gripper": self.maybe_gripper,
            **{camera_key(name): camera for name, camera in self.cameras.items()},
            "wrist": self.maybe_wrist,
            "touch": self.maybe_touch,
            "gel": self.maybe_gel,
        }
        return {
            f"{name}.{key}": value
            for name, part in parts.items()
            for key, value in part or ()
            if key.endswith("topic") and value
        }

    def contact_topics(self) -> list[str]:
        """Every topic that the contact estimate rests on."""
        topics = self.topics()
        felt = [topics[key] for key in topics if key.startswith(("touch.", "gel.", "wrist."))]
        return [*felt, topics.get("gripper.state_topic", self.arm.state_topic)]

    @property
    def frame(self) -> str:
        """The cell's frame, in which every position is given."""
        return self.cell.frame or self.arm.base_frame

    @property
    def admission(self) -> AdmissionRules:
        return self.maybe_admission or AdmissionRules()

    @property
    def physics(self) -> Physics:
        return self.maybe_physics or _DEFAULT_PHYSICS

    @property
    def calibration(self) -> Calibrations:
        return self.maybe_calibration or _UNCALIBRATED

    @property
    def gripper(self) -> Gripper:
        return declared(self.maybe_gripper, "gripper")

    @property
    def camera(self) -> Camera:
        return declared(self.maybe_camera, "camera")

    @property
    def maybe_fixed_camera(self) -> Camera | None:
        """The main camera, if it is fixed and has depth."""
        return self.maybe_camera if self.maybe_camera and self.camera.is_fixed_rgbd else None

    @property
    def fixed_camera(self) -> Camera:
        if not self.camera.is_fixed_rgbd:
            raise InputError(f"This needs {KINDS_OF_CAMERA['fixed_camera']}. Declare one.")
        return self.camera

    @property
    def maybe_carried_camera(self) -> str | None:
        """The name of the first that a link carries, and that has depth."""
        return next((n for n, each in self.cameras.items() if each.link and each.has_depth), None)

    @property
    def cameras(self) -> dict[str, Camera]:
        """All of them by name, with `main` first."""
        if not self.maybe_camera:
            return {}
        return {MAIN_CAMERA: self.maybe_camera, **(self.other_cameras or {})}

    def camera_named(self, name: str) -> Camera:
        if name == MAIN_CAMERA:
            return self.camera
        if name not in self.cameras:
            raise InputError(
                f"The profile {self.name} has no camera {name!r:.60}. Add it to `cameras`, or "
                f"use one that it has: {listed(self.cameras) or 'none'}."
            )
        return self.cameras[name]

    @property
    def wrist(self) -> WristSensor:
        return declared(self.maybe_wrist, "wrist")

    @property
    def touch(self) -> TouchSensor:
        return declared(self.maybe_touch, "touch")

    @property
    def gel(self) -> GelSensor:
        return declared(self.maybe_gel, "gel")
