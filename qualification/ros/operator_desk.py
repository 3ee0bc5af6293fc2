"""Puts one question at a time to a campaign's operator, at any terminal or console."""

import secrets
from collections.abc import Callable

from twinloop.msg import OperatorPrompt
from twinloop.srv import AnswerPrompt

from qualification.ros.waiting import Wait, Waiter
from twinloop_io.ros import names, qos
from twinloop_io.ros.basic import header
from twinloop_io.ros.node import CellNode

ANSWER_S = 1800.0
_MOST_CHARACTERS = 2000


class OperatorDesk:
    def __init__(self, node: CellNode, frame: str, waiter: Waiter) -> None:
        self._node, self._frame, self._waiter = node, frame, waiter
        self._prompts = node.create_publisher(OperatorPrompt, names.OPERATOR_PROMPT, qos.LATCHED)
        node.create_service(AnswerPrompt, names.OPERATOR_ANSWER, self._take)
        self._prompt: OperatorPrompt | None = None
        self._answer: AnswerPrompt.Request | None = None

    def ask(
        self, prompt: OperatorPrompt, each_turn: Callable[[], None]
    ) -> Wait[AnswerPrompt.Request]:
        """What `each_turn` raises withdraws the question."""
        prompt.id, prompt.header = secrets.randbits(48), header(self._node.now_s, self._frame)
        self._prompt, self._answer = prompt, None
        self._prompts.publish(prompt)
        what = f"the operator to answer {' or '.join(prompt.answers)}"
        try:
            for _ in self._waiter.until(lambda: self._answer is not None, ANSWER_S, what):
                each_turn()
                yield
        finally:
            self._prompt = None
            self._prompts.publish(OperatorPrompt())
        return self._answer

    def _take(
        self, request: AnswerPrompt.Request, response: AnswerPrompt.Response
    ) -> AnswerPrompt.Response:
        prompt = self._prompt
        if prompt is None or prompt.id != request.id or self._answer is not None:
            response.error = "That question is no longer open."
        elif request.answer not in prompt.answers:
            response.error = f"Answer {' or '.join(prompt.answers)}."
        elif len(request.note) + len(request.operator_name) > _MOST_CHARACTERS:
            response.error = f"Keep the note under {_MOST_CHARACTERS} characters."
        else:
            self._answer = request
        return response
