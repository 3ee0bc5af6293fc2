"""Whether an item can be brought to a place."""

from typing import ClassVar

from hardware_profiles.schema.values import Number
from skill_executor.context import Context, Wait
from skill_executor.steps.base import Distance
from twinloop_tasks.common.items.geometry import in_the_way
from twinloop_tasks.common.items.looking import on_table_m
from twinloop_tasks.common.needs import CameraCheck


class PlaceIsFree(CameraCheck):
    """A place is in the work area, with this much room from every fixture and obstacle."""

    VERIFIES: ClassVar[bool] = False

    x_m: Number
    y_m: Number
    room_m: Distance

    def objection(self, context: Context) -> Wait[str | None]:
        yield from ()
        place_m, place = on_table_m(context, self.x_m, self.y_m), f"({self.x_m:g}, {self.y_m:g}) m"
        if not context.profile.cell.in_work_area(place_m[None])[0]:
            return f"{place} is outside cell.work_x_m and cell.work_y_m; choose a place inside"
        if thing := in_the_way(context, place_m, self.room_m):
            return f"{place} is within {self.room_m * 1e3:.0f} mm of {thing}; choose another place"
        return None
