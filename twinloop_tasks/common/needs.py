"""Steps and checks that work by hand and eye."""

from typing import ClassVar

from skill_executor.steps.base import Check, Step


class CameraStep(Step):
    NEEDS: ClassVar[tuple[str, ...]] = ("gripper", "camera", "fixed_camera")


class CameraCheck(Check):
    NEEDS: ClassVar[tuple[str, ...]] = CameraStep.NEEDS
