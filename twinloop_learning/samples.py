"""What a policy is cloned from."""

from dataclasses import dataclass

from twinloop_types.geometry import Array


@dataclass(frozen=True, eq=False)
class Samples:
    """One episode's observations, and the actions to take, a row each, in SI units."""

    observations: Array
    actions: Array
    source: str
    """For the pack's record: a recording's name and hash, a seed, or the policy that acted."""
    seed: int | None = None
    """The plant's, if it was simulated. No campaign may then use it."""
