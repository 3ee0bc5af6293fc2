"""A goal that moves the arm to measure the cell: a survey, or a hand-eye calibration."""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np

from skill_executor.context import Context, Wait
from skill_executor.runs import Run
from twinloop_runtime.survey.readings import Senses
from twinloop_types.estimates import Purchase
from twinloop_types.faults import Fault, FaultCode, FaultError


class MeasuringRun(Run):
    """It moves at the commissioning speed, and stops at a contact that it does not expect."""

    MEASURES: ClassVar[str] = ""
    """The ending of the profile's keys that it does not rely on."""

    def __init__(self, context: Context, camera: str | None) -> None:
        super().__init__(context)
        self.senses = Senses(context, camera)

    @abstractmethod
    def _measure(self) -> Wait[None]: ...

    @property
    def _may_hold(self) -> bool:
        return False

    @property
    def _feeling(self) -> bool:
        return False

    def _let_go(self) -> Wait[None]:
        """After a fault that did not latch."""
        yield from ()

    def _check_cell(self) -> None:
        context = self._context
        context.check_arm()
        context.check_unhindered()
        context.check_conditions()
        if context.profile.maybe_gripper and math.isnan(context.twin.gap_m):
            raise FaultError(FaultCode.SENSOR_STALE, "the gripper is not reporting its position")

    def _work(self) -> Wait[None]:
        context, control = self._context, self._context.profile.control
        if context.contact.purchase in (Purchase.HELD, Purchase.SLIPPING) and not self._may_hold:
            message = "the fingers hold something; open them with `twinloop move --gap`"
            self._objections = [Fault(FaultCode.PRECONDITION_UNMET, message)]
            return
        context.speed_scale, request, resting_n = control.commissioning_speed, -1, math.inf
        try:
            for _ in self._measure():
                self._check_cell()
                self.senses.follow()
                load_n = context.contact.wrist_load_n
                if context.twin.request_id != request:
                    request, resting_n = context.twin.request_id, load_n
                if load_n > resting_n + control.max_touch_n and not self._feeling:
                    place = np.array2string(context.twin.cell_from_tool.position_m, precision=3)
                    message = f"the robot met something undeclared, with the tool at {place} m"
                    raise FaultError(FaultCode.UNEXPECTED_CONTACT, message)
                yield
        except FaultError as error:
            if error.fault.code.recoverable:
                yield from self._let_go()
            raise
