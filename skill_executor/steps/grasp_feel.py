"""Confirming a grasp by touch, and saying why one was missed."""

import math

from hardware_profiles.schema import Profile
from perception_bridge.touch.feeling import GRIP_SHARE
from perception_bridge.touch.fingers import Fingers
from skill_executor.context import Context, Wait
from twinloop_types.estimates import ContactEstimate, Purchase
from twinloop_types.faults import FaultCode, FaultError


def confirm_grasp(context: Context, what: str, timeout_s: float) -> Wait[None]:
    """Waits for the closed fingers to feel `what`."""
    fingers = Fingers(context.profile.gripper, context.profile.cell.rope.diameter_m[0])
    deadline_s, first_m = context.now_s + timeout_s, context.twin.gap_m
    while context.contact.purchase is not Purchase.HELD:
        fingers.observe(context.twin)
        if context.now_s >= deadline_s:
            why = why_missed(context.profile, fingers, context.contact, first_m)
            message = f"the fingers did not feel the {what} within {timeout_s:g} s: {why}"
            raise FaultError(FaultCode.GRASP_MISSED, message)
        yield


def why_missed(profile: Profile, fingers: Fingers, contact: ContactEstimate, first_m: float) -> str:
    """The first condition of a grasp that does not hold."""
    gap, told = (f"{each_m * 1e3:.1f} mm" for each_m in (fingers.gap_m, fingers.command_m))
    least_n = GRIP_SHARE * profile.gripper.force_n
    needed = f"each must feel {least_n:.1f} N ({GRIP_SHARE:.0%} of gripper.force_n)"
    if math.isnan(fingers.gap_m):
        return "the gripper does not report its position"
    if contact.purchase is not Purchase.NONE:
        return f"they had it, and it is {contact.purchase.value}, at a gap of {gap}"
    if not fingers.apart:
        return f"they closed to {gap}, with nothing between them"
    if not fingers.closing:
        return f"they closed to the {told} asked for, and nothing stopped them"
    if not fingers.still and abs(first_m - fingers.gap_m) > fingers.tolerance_m:
        return f"they are still moving, from {first_m * 1e3:.1f} mm to {gap} in that time"
    stopped = f"they stand at {gap}, short of the {told} asked for"
    if not (profile.maybe_touch or profile.maybe_gel):
        return f"{stopped}, but were never seen to close. Check gripper.command_topic"
    if math.isnan(contact.normal_n):
        return f"{stopped}, but the pads' sensor is silent"
    if contact.normal_n > least_n:
        return f"{stopped}, and the pads feel {contact.normal_n:.1f} N on average, but {needed}"
    return (
        f"{stopped}, but the pads feel {contact.normal_n:.1f} N, and {needed}. Another part of "
        "the fingers may bear on it; `twinloop profile check` tests the pads"
    )
