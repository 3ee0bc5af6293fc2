"""A stream's rate and latency."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from twinloop_runtime.doctor.check import Check
from twinloop_runtime.doctor.snapshot import Message

_FAR_TOO_SLOW, _TOO_SLOW, _TOO_FAST = 0.5, 0.8, 1.25
"""Of the declared rate."""
_PAUSE_PERIODS = 5
_IN_TIME = 0.9
"""The share of messages that must be within the declared latency, which is a bound."""
_CLOCK_SLACK_S = 0.02
_MAX_DRIVER_DELAY_S = 5.0
"""A stamp older than this when it is sent is taken to be from another clock."""
_SYNCHRONIZE = "To measure it fully, synchronize the machines (chrony or PTP)."


def check_rate(
    key: str,
    topic: str,
    messages: list[Message],
    rate_hz: float,
    ended_s: float,
    *,
    faster_will_do: bool = False,
) -> Iterator[Check]:
    arrived_s = np.sort([message.arrived_s for message in messages])
    if arrived_s[-1] == arrived_s[0]:
        overdue = (ended_s - arrived_s[0]) * rate_hz > _PAUSE_PERIODS
        yield Check(
            key,
            topic,
            "error" if overdue else "warning",
            f"Only one message arrived; the profile says {rate_hz:g} Hz.",
            "Check that the driver keeps publishing, or give a longer --listen.",
        )
        return
    if messages[0].stamp_s and len({message.stamp_s for message in messages}) == 1:
        yield Check(
            key,
            topic,
            "error",
            "Every message has the same stamp, so they repeat one old reading.",
            "Check the driver's link to the hardware, and with use_sim_time, that /clock runs.",
        )
        return
    heard_hz = (len(arrived_s) - 1) / (arrived_s[-1] - arrived_s[0])
    text = f"{heard_hz:.1f} Hz; the profile says {rate_hz:g} Hz."
    if _TOO_SLOW <= heard_hz / rate_hz <= (np.inf if faster_will_do else _TOO_FAST):
        yield Check(key, topic, "ok", text)
        return
    remedy = f"Set the driver to {rate_hz:g} Hz, or {key} to {min(max(heard_hz, 1), 1000):.0f}."
    if heard_hz < rate_hz:
        remedy += " A busy machine or a network that loses messages also lowers it."
    far_off = heard_hz < _FAR_TOO_SLOW * rate_hz
    yield Check(key, topic, "error" if far_off else "warning", text, remedy)


def check_pauses(
    key: str, topic: str, messages: list[Message], most_s: float, ended_s: float
) -> Iterator[Check]:
    """The silence at the end counts, since a stream that died still shows a good rate."""
    pause_s = np.diff(np.sort([*(message.arrived_s for message in messages), ended_s])).max()
    if pause_s > most_s:
        yield Check(
            key,
            topic,
            "error",
            f"It fell silent for {pause_s:.2f} s; more than {most_s:.2g} s counts as lost.",
            "Read the driver's log, and check the network and the machines' load.",
        )


def has_two_senders(messages: list[Message]) -> bool:
    """Senders must alternate, so that a driver that restarts is not taken for two."""
    turns = sum(
        before.sender != after.sender or 0 < after.sequence <= before.sequence
        for before, after in pairwise(messages)
    )
    return turns > 1


def longest_pause_s(rate_hz: float) -> float:
    return max(_PAUSE_PERIODS / rate_hz, 0.5)


def check_latency(key: str, topic: str, messages: list[Message], most_s: float) -> Check:
    """Splits a message's age at the moment it was sent.

    Stamp to sending is on one machine's clock, so no offset enters it. Sending to arrival is the
    network's delay plus the offset, and only its variation is surely delay.
    """
    stamp_s, sent_s, arrived_s = np.transpose(
        [(message.stamp_s, message.sent_s, message.arrived_s) for message in messages]
    )
    if not stamp_s.all():
        text = "Its messages have no stamp, so latency cannot be measured."
        return Check(key, topic, "warning", text, "Have the driver fill in header.stamp.")
    ages_s = arrived_s - stamp_s
    in_driver_s = np.median(sent_s - stamp_s)
    one_clock = sent_s.all() and -_CLOCK_SLACK_S < in_driver_s < _MAX_DRIVER_DELAY_S
    doubt_s = float((arrived_s - sent_s if one_clock else ages_s).min())
    sure_s = float(np.quantile(ages_s, _IN_TIME, method="lower")) - doubt_s
    allowed = f"the profile allows {most_s * 1e3:g} ms"
    if sure_s > most_s:
        return Check(
            key,
            topic,
            "error",
            f"Latency is at least {sure_s * 1e3:.0f} ms, whatever the clocks' offset; {allowed}.",
            f"Lighten the driver's work (filters, resolution), or raise {key}.",
        )
    if doubt_s > -_CLOCK_SLACK_S and sure_s + doubt_s <= most_s:
        return Check(key, topic, "ok", f"{max(sure_s + doubt_s, 0) * 1e3:.0f} ms; {allowed}.")
    if not one_clock:
        cause = f"Stamps are {abs(doubt_s):.3f} s from this clock, so probably from another one"
    elif doubt_s < 0:
        cause = f"The sender's clock is {-doubt_s:.3f} s ahead of this one"
    else:
        cause = f"The sender's clock is {doubt_s:.3f} s behind, or the network takes that long"
    text = f"{cause}. Latency is at least {max(sure_s, 0) * 1e3:.0f} ms; {allowed}."
    remedy = _SYNCHRONIZE if one_clock else f"{_SYNCHRONIZE} Have the driver stamp by system time."
    return Check(key, topic, "warning", text, remedy)
