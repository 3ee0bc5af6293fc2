"""Carries out what the page asks. It keeps nothing that a goal or a campaign depends on."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from hardware_profiles.documents import validated
from hardware_profiles.loading import as_run, profile_reference
from qualification.campaigns.freezing import checked_name
from qualification.campaigns.options import Attester
from twinloop_console import local_files, orders
from twinloop_types.errors import CellError, InputError
from twinloop_types.outcomes import Purpose

if TYPE_CHECKING:
    from twinloop_console.ros.calls import Calls
    from twinloop_console.ros.watch import Watch

Json = dict[str, Any]

_PERISHABLE, _LATE_S = ("run", "resume", "swap", "campaign", "answer"), 5.0
_HEARD_AGAIN_S = 3.0


class Desk:
    def __init__(self, watch: "Watch", calls: "Calls", attester: Attester) -> None:
        self._watch, self._calls, self._attester = watch, calls, attester
        self.state, self.picture = watch.state, watch.picture
        self._turn, self._stops = threading.Lock(), 0
        self._stopped_s = 0.0

    def command(self, name: str, values: Json, upload: bytes) -> Json:
        if name == "stop":  # Whatever else was sent with it.
            return self._stop()
        known: dict[str, tuple[type[orders.Order], Callable[[Any], Json | None]]] = {
            "catalogue": (orders.Order, self._catalogue),
            "install": (orders.Install, lambda order: local_files.install(order, None)),
            "upload": (orders.Install, lambda order: local_files.install(order, upload)),
            "run": (orders.Run, self._run),
            "cancel": (orders.Cancel, lambda order: self._calls.cancel(order.kind, order.id)),
            "resume": (orders.Order, self._resume),
            "preview": (orders.Preview, self._preview),
            "swap": (orders.Swap, self._swap),
            "campaign": (orders.Campaign, self._campaign),
            "answer": (orders.Answer, self._answer),
        }
        if name not in known:
            raise InputError(f"No command {name!r:.40}. Use stop, or one of: {', '.join(known)}.")
        schema, carry_out = known[name]
        order = validated(values, schema, lambda _: "the form")
        if name in _PERISHABLE and order.seen_s:
            if time.monotonic() - order.seen_s > _LATE_S:
                raise CellError("That was held up on its way, so nothing was sent. Try again.")
            if order.seen_s < self._stopped_s:
                raise CellError("A stop was asked for meanwhile, so nothing was sent.")
        return carry_out(order) or {}

    def close(self) -> None:
        """Lets a swap finish, and takes no further command."""
        self._turn.acquire()

    def _cell(self) -> Json:
        state = self._watch.latest()
        if not (state["live"] and state["cell"]["robot"]):
            raise CellError("The cell is not being heard, so nothing was sent.")
        if state["cell"]["count"] > 1:
            raise CellError("More than one cell would hear this, so nothing was sent.")
        return state

    @contextmanager
    def _commanding(self, *, in_campaign: bool = False) -> Iterator[Json]:
        """One at a time. Another is refused, since one that waited would act when not expected."""
        if not self._turn.acquire(blocking=False):
            raise CellError("Another command is under way. Try again.")
        try:
            state = self._cell()
            if state["campaign"] and state["campaign"]["running"] and not in_campaign:
                raise CellError("A campaign has the cell. Pause it first.")
            yield state["cell"]
        finally:
            self._turn.release()

    def _catalogue(self, _: orders.Order) -> Json:
        attester = self._attester
        return local_files.catalogue() | {"operator": attester.operator, "claim": attester.claim}

    def _stop(self) -> Json:
        self._stops, self._stopped_s = self._stops + 1, time.monotonic()
        self._calls.stop()
        if self._watch.latest()["cell"]["count"] > 1:
            raise CellError(
                "It was sent, but several cells are here and only one is heard to stop."
            )
        return {}

    def _resume(self, _: orders.Order) -> None:
        stops = self._stops
        with self._commanding():
            try:
                self._calls.resume()
            finally:
                if self._stops != stops:  # The twin may have taken the two in either order.
                    self._calls.stop()

    def _named_goal(self, label: str) -> str:
        goal_id = uuid.uuid4().hex
        self._watch.label(goal_id, label)
        return goal_id

    def _run(self, order: orders.Run) -> None:
        skill = local_files.known_skill(order.skill)
        purpose = Purpose.COMMISSIONING if order.commission else Purpose.SERVICE
        with self._commanding():
            goal_id = self._named_goal(f"{skill}, commissioning" if order.commission else skill)
            self._calls.run(goal_id, skill, order.parameters, purpose)

    def _preview(self, order: orders.Preview) -> Json:
        cell = self._cell()["cell"]
        before, wanted = cell["fingerprint"], as_run(order.profile, cell["mode"])
        return local_files.swap_preview(self._watch.profile(before), before, wanted)

    def _swap(self, order: orders.Swap) -> None:
        with self._commanding():
            profile = profile_reference(order.profile)
            try:
                self._calls.swap(profile, order.before, order.after)
            finally:
                self._wait_to_hear_the_twin()

    def _wait_to_hear_the_twin(self) -> None:
        """Even a refused swap pauses it, and the operator's next command would be turned away.

        Past the deadline the swap is answered all the same: the page then names the silent twin.
        """
        since_s = time.monotonic()
        while time.monotonic() < since_s + _HEARD_AGAIN_S:
            state = self._watch.latest()
            if state["twin_heard_s"] > since_s and state["cell"]["robot"]:
                return
            time.sleep(0.05)

    def _campaign(self, order: orders.Campaign) -> Json:
        name, stops = checked_name(order.name), self._stops
        protocol, warning = ("", None) if order.resume else local_files.protocol_of(order)
        with self._commanding() as cell:
            if self._stops != stops:
                raise CellError("A stop was asked for meanwhile, so nothing was sent.")
            if (goal := self._watch.latest()["goal"]) and goal["running"]:
                raise CellError("A goal is running. Wait for it, or cancel it.")
            signed = self._attester.signed(name, cell["fingerprint"])
            self._calls.qualify(goal_id := self._named_goal(name), name, protocol, signed)
        return {"id": goal_id, "warning": warning}

    def _answer(self, order: orders.Answer) -> None:
        with self._commanding(in_campaign=True):
            self._calls.answer(order.id, order.answer, order.operator, order.note)
