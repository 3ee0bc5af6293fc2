"""Asks a policy for its next chunk while the last one runs, and says when each row is due."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from skill_executor.policies.acting import Actions, Decoder
from skill_executor.policies.inference import Asker, Clock
from skill_executor.policies.observing import Inputs, Sensed
from twinloop_types.faults import FaultCode, FaultError
from twinloop_types.motion import Chunk

_SPARE_S = 0.45
"""The next chunk should come so long before this one ends: the rows are played ahead of the arm,
which keeps the room to stop within those that it has."""
_SLOWER = 1.5
"""Than any recent inference."""
_ARRIVES_S, _TICK_S = 0.3, 0.05


class Player(Protocol):
    @property
    def played_s(self) -> float: ...

    def sensed(self) -> tuple[Sensed, Callable[[], Inputs]]:
        """And what makes its inputs, which takes longer."""

    def send(self, chunk: Chunk) -> Iterator[None]: ...


class Chunking:
    def __init__(self, clock: Clock, asker: Asker, decoder: Decoder, like: Chunk) -> None:
        """`like` has all that its chunks share."""
        self._clock, self._asker, self._decoder, self._like = clock, asker, decoder, like
        self._period_s, self._whole_s = 1 / asker.policy.rate_hz, clock.now_s
        self.cut_chunks = 0

    def play(self, player: Player, for_s: float) -> Iterator[None]:
        """From the first reply, which is often slow."""
        clock, policy = self._clock, self._asker.policy
        due_s, end_s, latency_s = -math.inf, math.inf, policy.simulated_latency_s
        asked_s = clock.now_s
        while clock.now_s < end_s:
            later_s, asked_s, played_s = clock.now_s - asked_s, clock.now_s, player.played_s
            sensed, inputs = player.sensed()
            actions = self._decoder.decode((yield from self._asker.reply(inputs)), sensed, later_s)
            if math.isinf(end_s):
                asked_s, end_s, self._whole_s = clock.now_s, clock.now_s + for_s, clock.now_s
            latency_s = max(clock.now_s - asked_s, 0.9 * latency_s)
            self._note_cut(actions)
            if clock.now_s < end_s:
                yield from player.send(self._chunk(actions, sensed, played_s))
            lasts_s = len(actions.positions_rad) * self._period_s
            if actions.done:
                while player.played_s < played_s + lasts_s - 1e-3 and clock.now_s < end_s:
                    yield
                due_s = end_s = min(clock.now_s + _ARRIVES_S, end_s)
            else:
                wait_s = lasts_s / self._like.speed - _SPARE_S - _SLOWER * latency_s
                wait_s = min(wait_s, math.inf if policy.replan_s is None else policy.replan_s)
                # Ticks are coarser than its period, and must not lower its rate.
                since_s = due_s if asked_s - due_s < _TICK_S else asked_s
                due_s = min(since_s + max(wait_s, self._period_s), end_s)
            while clock.now_s < due_s - 1e-9:
                yield
            if due_s == end_s:
                return

    def _chunk(self, actions: Actions, sensed: Sensed, played_s: float) -> Chunk:
        """It leads from where the arm was seen."""
        rows_rad, gaps_m = np.vstack([sensed.joints_rad, actions.positions_rad]), actions.gaps_m
        return replace(
            self._like,
            positions_rad=rows_rad.ravel(),
            times_s=played_s + np.arange(len(rows_rad)) * self._period_s,
            gaps_m=np.append(gaps_m[:1], gaps_m),
        )

    def _note_cut(self, actions: Actions) -> None:
        """A pose that the arm cannot take never reaches the twin's shield."""
        now_s, patience_s = self._clock.now_s, self._like.patience_s
        self.cut_chunks += bool(actions.cut)
        if not actions.cut or len(actions.positions_rad) * self._period_s > _SPARE_S:
            self._whole_s = now_s
        elif now_s - self._whole_s > patience_s:
            message = f"the shield cut the policy short for {patience_s:g} s, as {actions.cut}"
            raise FaultError(FaultCode.UNSAFE_ACTION, message)
