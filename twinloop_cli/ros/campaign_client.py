"""Follows a campaign on the running cell, and lets this terminal be its operator."""

import json
import os
import select
import sys
import termios
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from rclpy.action import ActionClient
from twinloop.action import Qualify
from twinloop.msg import OperatorPrompt
from twinloop.srv import AnswerPrompt

from qualification.reports.wording import tally, trial_line
from twinloop_cli.printing import ProgressLines
from twinloop_io.output import note
from twinloop_io.ros import messages, names, qos
from twinloop_runtime.ros.client import CellClient
from twinloop_types.errors import CellError

START_S = 90.0
_MOST_BYTES = 1 << 16


class Terminal:
    """Shows each prompt, and sends the line that is typed: an answer, then any note."""

    def __init__(self, cell: CellClient, operator: str) -> None:
        self._cell, self._operator = cell, operator
        self._prompt: OperatorPrompt | None = None
        self._typed, self._readable = b"", sys.stdin is not None
        self._sent: tuple[OperatorPrompt, Any] | None = None
        self._answers = cell.node.create_client(AnswerPrompt, names.OPERATOR_ANSWER)
        cell.node.create_subscription(
            OperatorPrompt, names.OPERATOR_PROMPT, self._show, qos.LATCHED
        )

    @property
    def closed(self) -> bool:
        """Its input has ended, and all that was typed has been sent."""
        return not (self._readable or self._typed or self._sent)

    def poll(self) -> None:
        if self._sent and self._sent[1].done():
            (prompt, reply), self._sent = self._sent, None
            if error := reply.result().error:
                note(error)
            elif self._prompt is prompt:
                self._prompt = None
        prompt = self._prompt
        if (
            prompt
            and not self._sent
            and self._answers.service_is_ready()
            and (line := self._line())
        ):
            answer, *rest = line.split(maxsplit=1)
            request = AnswerPrompt.Request(
                id=prompt.id,
                answer=answer.lower(),
                operator_name=self._operator,
                note="".join(rest),
            )
            self._sent = prompt, self._answers.call_async(request)

    def _show(self, prompt: OperatorPrompt) -> None:
        self._prompt = prompt if prompt.kind else None
        if not self._prompt:
            return
        self._forget_typing()  # A stray or a doubled key must not move the arm.
        at_hand = self._readable and sys.stdin.isatty()
        how = "Type" if at_hand else "Here or in `twinloop qualify operate`, answer"
        more = ", then any note" if prompt.kind == "verdict" else ""
        note(f"\n{prompt.text}\n{how} {' or '.join(prompt.answers)}{more}.")

    def _forget_typing(self) -> None:
        with suppress(TypeError, OSError, termios.error):  # Not a terminal.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        self._read()
        self._typed = b""

    def _read(self) -> None:
        try:
            if self._readable and select.select([sys.stdin], [], [], 0)[0]:
                more = os.read(sys.stdin.fileno(), _MOST_BYTES)
                self._typed, self._readable = (self._typed + more)[:_MOST_BYTES], bool(more)
        except OSError:
            self._readable = False

    def _line(self) -> str:
        self._read()
        if b"\n" not in self._typed and self._readable:
            return ""
        line, _, self._typed = self._typed.partition(b"\n")
        return line.decode(errors="replace").replace("\0", "").strip()


class _Lines:
    def __init__(self) -> None:
        self._reason = self._last_trial = ""
        self._steps = ProgressLines()

    def __call__(self, news: Qualify.Feedback) -> None:
        if news.evidence_reason != self._reason:
            self._reason = news.evidence_reason
            note(f"These trials are {news.evidence} evidence: {news.evidence_reason}.")
        if news.last_trial_json != self._last_trial:
            self._last_trial, self._steps = news.last_trial_json, ProgressLines()
            counts = tally(news.successes, news.counted, news.planned, news.lower_bound)
            note(f"{trial_line(json.loads(news.last_trial_json))}. {counts}")
        if news.progress.step:
            self._steps(messages.progress_from_msg(news.progress))


def run_campaign(
    cell: CellClient,
    name: str,
    protocol: str,
    attestation: str,
    operator: str,
    cancel: Callable[[], bool],
    rivals: Sequence[str] = (),
) -> Qualify.Result:
    client = ActionClient(cell.node, Qualify, names.QUALIFY)
    cell.await_server(client, "qualification node", START_S, cancel)
    terminal = Terminal(cell, operator)

    def cancelled() -> bool:
        terminal.poll()
        return cancel()

    goal = Qualify.Goal(name=name, protocol=protocol, attestation_json=attestation, rivals=rivals)
    return cell.act(client, goal, _Lines(), cancelled, START_S)


def operate(cell: CellClient, operator: str, stop: Callable[[], bool]) -> None:
    """Until it is stopped, its input ends or the cell does."""
    node, terminal = cell.node, Terminal(cell, operator)
    topic = node.resolve_topic_name(names.OPERATOR_PROMPT)
    cell.until(lambda: bool(node.count_publishers(topic)) or stop(), START_S, "a cell to start")
    cell.insist_on_one_cell()
    note("Waiting for the campaign's questions. Ctrl-C leaves, and the campaign goes on.")
    while not (stop() or terminal.closed):
        if not node.count_publishers(topic):
            raise CellError("The cell has ended.")
        cell.spin()
        terminal.poll()
