"""What evidence can say of a policy: its weights; or, more weakly, how its server behaves."""

import hashlib
import json
from collections import defaultdict
from contextlib import closing

import numpy as np
from pydantic import Field, TypeAdapter

from hardware_profiles.documents import Section
from hardware_profiles.schema import Profile
from skill_executor.policies.acting import rows_of
from skill_executor.policies.channels import width_of
from skill_executor.policies.observing import Body, Sensed, inputs_for
from skill_executor.policies.openpi import OpenpiModel
from skill_executor.policies.schema import Policy
from twinloop_types.geometry import Pose

PROBES = 3
_ALIKE, _SLIGHT = 1e-3, 0.01
"""Of a column's largest value. A GPU's sums differ a little from one run to the next."""
_MOST_SHOWN, _MOST_COLUMNS = 2000, 32
_WEAKER = (
    "This is weaker than naming weights: it holds what the server says of itself, and {}. "
    "Another policy could do the same."
)


class Identity(Section):
    weights_sha256: str | None = None
    metadata: str | None = Field(default=None, max_length=_MOST_SHOWN)
    """What the server says of itself, as JSON, or the start of that."""
    metadata_sha256: str | None = None
    answers: tuple[tuple[float, ...], ...] | None = None
    """To each probe: the number of rows, their mean, the first and the last. None if they vary."""
    statement: str = ""

    def difference(self, now: "Identity") -> str | None:
        if said := self.difference_in_words(now):
            return said
        if self.answers and not (now.answers and _alike(self.answers, now.answers)):
            return "it answers the same probes differently"
        return None

    def difference_in_words(self, now: "Identity") -> str | None:
        if now.metadata_sha256 != self.metadata_sha256:
            return f"it says {now.metadata!s:.200} of itself, and said {self.metadata!s:.200}"
        return None


IDENTITIES = TypeAdapter(dict[str, Identity])


def of_words(metadata: object) -> Identity:
    text = json.dumps(_plain(metadata), sort_keys=True)
    return Identity(
        metadata=text[:_MOST_SHOWN], metadata_sha256=hashlib.sha256(text.encode()).hexdigest()
    )


def of_weights(content: bytes) -> Identity:
    return Identity(weights_sha256=hashlib.sha256(content).hexdigest())


def of_server(address: str, policy: Policy, profile: Profile, *, first: bool) -> Identity:
    """Raises FaultError. The `first` time, it asks twice, to learn whether the answers repeat."""
    metadata, answers = _questioned(address, policy, profile)
    repeats = not first or _alike(answers, _questioned(address, policy, profile)[1])
    probed = f"how it answers {PROBES} fixed probes" if repeats else "no more, as its answers vary"
    found = {"answers": answers if repeats else None, "statement": _WEAKER.format(probed)}
    return of_words(metadata).model_copy(update=found)


def _questioned(
    address: str, policy: Policy, profile: Profile
) -> tuple[object, tuple[tuple[float, ...], ...]]:
    body, answers = Body.of(profile), []
    with closing(OpenpiModel(address, policy)) as model:
        metadata = model.metadata
        for number in range(PROBES):
            reply = model.infer(inputs_for(policy, body, _probe(number, profile, body)))
            rows = rows_of(reply, width_of(policy.action, len(body.joints)))
            kept = np.array([rows.mean(axis=0), rows[0], rows[-1]])[:, :_MOST_COLUMNS]
            answers.append((len(rows), *(float(f"{each:.6g}") for each in kept.ravel())))
    return metadata, tuple(answers)


def _probe(number: int, profile: Profile, body: Body) -> Sensed:
    """By arithmetic alone, so that no library's random numbers can change it."""
    home_rad, phases = profile.arm.per_joint("home_rad"), np.arange(len(body.joints)) + number
    rows, columns, colours = np.indices((480, 640, 3))
    image = ((rows * (number + 1) + columns * (colours + 1)) // 4 % 256).astype(np.uint8)
    return Sensed(
        joints_rad=home_rad + 0.1 * number * np.cos(phases),
        joints_rad_s=0 * home_rad,
        gap_m=float(np.interp(number, (0, PROBES), body.gaps_m[::-1])),
        tool=Pose.from_rpy((0.45, 0.05 * number, 0.25), (np.pi, 0, 0.2 * number)),
        poses=defaultdict(lambda: Pose.from_rpy((0.5, -0.05 * number, 0.0), (0, 0, 0))),
        images=dict.fromkeys(profile.cameras, image),
    )


def _plain(value: object, depth: int = 0) -> object:
    if isinstance(value, dict) and depth < 32:
        return {str(key): _plain(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | np.ndarray) and depth < 32:
        items = value.ravel().tolist() if isinstance(value, np.ndarray) else value
        return [_plain(each, depth + 1) for each in items]
    is_json = isinstance(value, str | int | float | None)
    return value if is_json else repr(value) if isinstance(value, bytes) else type(value).__name__


def _alike(one: tuple[tuple[float, ...], ...], other: tuple[tuple[float, ...], ...]) -> bool:
    if np.shape(one) != np.shape(other) or [e[0] for e in one] != [e[0] for e in other]:
        return False
    ours, theirs = (np.array(each)[:, 1:].reshape(3 * len(one), -1) for each in (one, other))
    # Columns differ in unit, but one that is nearly zero is judged by the others.
    sizes = np.maximum(np.abs(ours).max(axis=0), _SLIGHT * np.abs(ours).max())
    return bool((np.abs(ours - theirs) <= _ALIKE * sizes).all())
