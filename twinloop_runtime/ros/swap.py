"""Swaps a running cell's profile: every node prepares, and only then does any commit."""

from typing import Any

from twinloop.srv import SwapProfile

from twinloop_io.ros import names
from twinloop_runtime.ros.client import CellClient
from twinloop_types.errors import CellError

# A prepared node takes on no work, so the executor goes first. The twin pauses before the plant
# stalls to build its model, and commits last, when the robot that it will find is there.
_PREPARING = ("qualification", "executor", "twin", "perception", "plant")
_COMMITTING = ("qualification", "plant", "perception", "executor", "twin")


def swap_profile(cell: CellClient, profile: str, expected: str | None = None) -> str:
    """Returns the new fingerprint. If one is `expected`, no other is swapped in."""
    cell.twin_state()
    cell.insist_on_one_cell()
    # A plant that stands in for an external driver is not the cell's to change.
    simulated = cell.is_simulated()
    prepared, fingerprints, committed = [], set(), False
    try:
        for role in _PREPARING if simulated else _PREPARING[:-1]:
            fingerprints.add(_ask(cell, role, SwapProfile.Request.PREPARE, profile).fingerprint)
            prepared.append(role)
        if len(fingerprints) > 1:
            raise CellError("the profile's files changed while they were being read")
        if expected and fingerprints != {expected}:
            raise CellError("the cell's copy of the profile is not the one that was compared")
        for role in _COMMITTING:
            if role in prepared:
                _ask(cell, role, SwapProfile.Request.COMMIT)
                committed = True
    except CellError as error:
        # A node that has only prepared goes back by itself, even if it does not answer.
        running = {_discard(cell, role) for role in reversed(prepared)}
        if committed and (len(running) > 1 or None in running):
            raise CellError(
                f"The swap failed ({error}), and not every node went back. "
                "Run `twinloop profile use` again, or restart the cell."
            ) from error
        raise CellError(f"Not swapped, and the old profile still runs: {error}") from error
    return str(fingerprints.pop())


def _discard(cell: CellClient, role: str) -> str | None:
    """The fingerprint that the node now runs, if it says."""
    try:
        return str(_ask(cell, role, SwapProfile.Request.DISCARD).fingerprint)
    except CellError:
        return None


def _ask(cell: CellClient, role: str, stage: int, profile: str = "") -> Any:
    service = f"{names.node_name(role)}/{names.SWAP_PROFILE}"
    reply = cell.call(SwapProfile, service, SwapProfile.Request(stage=stage, profile=profile), role)
    if reply.error:
        raise CellError(reply.error)
    return reply
