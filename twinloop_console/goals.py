"""What a bystander knows of an action's goals, whoever sent them."""

from dataclasses import dataclass, field
from typing import Any

from twinloop_types.outcomes import Progress

SILENCE_S = 20.0
"""A goal's server reports twice a second. After this long, it is taken to be gone."""
_MOST_STEPS = 200


@dataclass
class Followed:
    id: str
    kind: str
    """skill, move or campaign."""
    heard_s: float
    began_s: float
    ended: bool = False
    cancelling: bool = False
    news: dict[str, Any] = field(default_factory=dict)
    steps: list[dict[str, Any]] = field(default_factory=list)
    result: dict[str, Any] | None = None
    """Empty if its server no longer has it."""

    def running(self, now_s: float) -> bool:
        return not self.ended and now_s - self.heard_s < SILENCE_S

    def advance(self, progress: Progress) -> None:
        self.news = {"elapsed_s": round(progress.elapsed_s, 1)}
        last = self.steps[-1] if self.steps else {"step": "", "attempt": 1}
        if (last["step"], last["attempt"]) != (progress.step, progress.attempt):
            cause = progress.recovering_from if progress.attempt != last["attempt"] else None
            step = {"step": progress.step, "attempt": progress.attempt, **self.news}
            step["recovering_from"] = cause and str(cause)
            self.steps = [*self.steps[1 - _MOST_STEPS :], step]

    def to_json(self, now_s: float, label: str | None, *, blind: bool = False) -> dict[str, Any]:
        """`blind` withholds how it ended, which must not sway an operator's verdict."""
        return {
            "id": self.id,
            "kind": self.kind,
            "label": label,
            "running": self.running(now_s),
            "cancelling": self.cancelling,
            "age_s": round(now_s - self.heard_s, 1),
            "steps": self.steps,
            "result": None if blind else self.result,
            "withheld": blind,
            **self.news,
        }


def foremost(goals: list[Followed], now_s: float) -> Followed | None:
    """A goal that is turned away as busy must not hide the one that runs."""
    # The last status lists goals long forgotten, of which nothing but the id is known.
    known = [goal for goal in reversed(goals) if goal.result != {} or goal.news]
    return max(known, key=lambda goal: (goal.running(now_s), goal.began_s), default=None)
