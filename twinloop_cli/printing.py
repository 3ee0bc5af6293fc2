"""What several commands print about a skill or a trial."""

from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

from twinloop_io.output import note
from twinloop_types.outcomes import Progress

if TYPE_CHECKING:
    from twinloop_runtime.trials import TrialResult


class ProgressLines:
    """One line a step, and one for why each recovery began."""

    def __init__(self) -> None:
        self._step, self._attempt = "", 1

    def __call__(self, progress: Progress) -> None:
        if progress.attempt != self._attempt:
            note(f"{progress.elapsed_s:6.1f} s  ! {progress.recovering_from}")
            note(f"{'':8}  recovering: attempt {progress.attempt}")
        elif progress.step == self._step:
            return
        note(f"{progress.elapsed_s:6.1f} s  {progress.step}")
        self._step, self._attempt = progress.step, progress.attempt


def describe(result: dict[str, Any]) -> str:
    """A skill's result or a trial, in one line."""
    count = len(result["recoveries"])
    text = result["outcome"]
    if count:
        text += f" after {count} {'recovery' if count == 1 else 'recoveries'}"
    if result["fault"]:
        text += f" ({result['fault']}: {result['message']})"
    for run in result.get("policy_runs", ())[-1:]:
        text += "; shield: slowed {slowed_s:.1f} s, held {held_s:.1f} s, of {ran_s:.1f} s".format(
            **run
        )
        text += f", and no action for {run['starved_s']:.1f} s" * (run["starved_s"] > 0.1)
    if "judged_success" in result:
        verdict = "goal met" if result["judged_success"] else result["judge_objection"]
        text += f"; judge: {verdict}"
    return str(text)


def trial_lines(total: int, labels: Sequence[str] = ("",)) -> Callable[["TrialResult"], None]:
    """Notes each trial as it ends. The labels take turns."""
    turns = enumerate(cycle(labels), 1)

    def show(trial: "TrialResult") -> None:
        number, label = next(turns)
        note(f"[{number}/{total}] {label}seed {trial.seed}: {describe(trial.summary)}")

    return show


def gates_caveat(failed: Iterable[str]) -> str:
    """To end a result with."""
    lines = list(dict.fromkeys(failed))
    return "\n  ".join(["\nThese figures rest on false physics:", *lines]) if lines else ""
