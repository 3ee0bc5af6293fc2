"""The surrogates that a goal plans through, read before the robot moves."""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING

from hardware_profiles.schema import Profile
from skill_executor.packs.bundle import Bundle
from skill_executor.packs.plan import Plan
from twinloop_types.errors import InputError

if TYPE_CHECKING:
    from sim_bridge.surrogate.files import Surrogate


def read_surrogates(bundle: Bundle, plan: Plan, profile: Profile) -> dict[str, "Surrogate"]:
    if not plan.surrogates:
        return {}
    if not importlib.util.find_spec("torch"):
        raise InputError(
            f"{bundle.pack.name} plans through a surrogate, which needs torch. "
            "Install twinloop with its `learn` extra."
        )
    from sim_bridge.surrogate.files import read_surrogate

    surrogates, contact = {}, profile.calibration.contact
    for name in plan.surrogates:
        place = Path(bundle.pack.name, name)
        if name not in bundle.files:
            raise InputError(f"{place}: the pack has no such file. Add it.")
        surrogates[name] = surrogate = read_surrogate(place, bundle.files[name])
        if not contact or contact.digest() != surrogate.card.calibration_digest:
            raise InputError(
                f"{place} learned from a contact calibration that {profile.name} does not have. "
                "Train a surrogate from the profile's, with `twinloop surrogate train`."
            )
    return surrogates
