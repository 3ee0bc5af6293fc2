"""A hash of whatever in a profile changes behaviour."""

import hashlib

from hardware_profiles.schema import Profile


def fingerprint(profile: Profile) -> str:
    values = profile.model_dump_json(by_alias=True, exclude={"name", "model"})
    return hashlib.sha256(values.encode() + profile.model.read_bytes()).hexdigest()
