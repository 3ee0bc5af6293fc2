"""The channels of a policy that nobody has declared: the joints, the fingers and every camera."""

from hardware_profiles.schema import Profile
from skill_executor.policies.schema import Channel, Policy


def default_policy(profile: Profile, rate_hz: int, size_px: tuple[int, int]) -> Policy:
    """By LeRobot's own names."""
    action = [Channel(name="joints", unit="rad")]
    action += [Channel(name="gripper_closed", unit="1")] * bool(profile.maybe_gripper)
    state = [each.model_copy(update={"key": "observation.state"}) for each in action]
    images = [
        Channel(name="image", camera=name, size_px=size_px, key=f"observation.images.{name}")
        for name, camera in profile.cameras.items()
        if camera.color_topic
    ]
    return Policy(
        protocol="openpi", rate_hz=rate_hz, observation=(*state, *images), action=(*action,)
    )
