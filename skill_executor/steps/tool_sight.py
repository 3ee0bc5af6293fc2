"""How high the tool is over the table, as the camera sees both."""

from skill_executor.context import Context, Wait
from twinloop_types.entities import TOOL, Sighting
from twinloop_types.estimates import Look


def see_tool(context: Context) -> Wait[Sighting | None]:
    """Its pose over the table, by the hand's shape; `sigma_m` is that of its height.

    The arm must be at rest. None if there is no camera, or the hand is hidden or unlike its model.
    """
    if not context.profile.maybe_camera:
        return None
    yield from context.settle()
    return next(iter((yield from context.see(Look(TOOL, (TOOL,)))).seen), None)
