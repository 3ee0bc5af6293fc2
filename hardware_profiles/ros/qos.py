"""A topic's QoS: twinloop's choice, with the profile's overrides."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from hardware_profiles.schema import Profile


def qos_for(profile: Profile, topic: str, default: QoSProfile) -> QoSProfile:
    override = profile.qos.get(topic)
    if override is None:
        return default
    reliability, durability = override.reliability, override.durability
    return QoSProfile(
        depth=override.depth or default.depth,
        reliability=ReliabilityPolicy[reliability.upper()] if reliability else default.reliability,
        durability=DurabilityPolicy[durability.upper()] if durability else default.durability,
    )
