"""A campaign's protocol: everything that must be decided before the first trial."""

import math
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from hardware_profiles.documents import NOT_A_FLAG, Document, Section
from hardware_profiles.schema import Positive
from qualification.statistics.bounds import least_trials
from qualification.statistics.sequential import MIN_MARGIN, SequentialRule
from qualification.tasks.starts import Tolerance
from sim_bridge.plant.faults import NO_FAULT
from skill_executor.packs.parameters import Value
from skill_executor.packs.tuning import Label, Seeds
from twinloop_types.seeds import MAX_TRIALS, seeds_from

Factor = Literal["material", "start", "specimen"]
JudgeKind = Literal["plant", "operator"]
_Rate = Annotated[float, Field(gt=0, lt=1), NOT_A_FLAG]
_LEAST_BRIDGE = 5


def least_bridge_trials(rate: float, confidence: float) -> int:
    """A third of a full campaign's, which catches three times as many failures as it allows."""
    full = least_trials(rate, confidence)
    return max(math.ceil(full / 3), min(full, _LEAST_BRIDGE))


class Thresholds(Section):
    success: _Rate = 0.9
    """The lower bound on the rate must reach this."""
    slice_success: _Rate | None = None
    """And each slice's must reach this."""
    false_success: Annotated[float, Field(ge=0, lt=1), NOT_A_FLAG] = 0.0
    """The greatest share of trials in which the skill may claim what the judge denies."""
    peak_force_n: Positive | None = None
    """On the wrist. One trial above it refutes the campaign."""
    completion_s: Positive | None = None
    """A slower trial is a failure."""


class Sequential(Section):
    expected_rate: _Rate
    power: _Rate = 0.9


class Specimen(Section):
    name: Label
    material: Label = "unspecified"


class Protocol(Document):
    NEWEST_FORMAT: ClassVar[int] = 1

    bridges: str | None = None
    """A full campaign, whose rate this one carries over if every trial succeeds."""
    skill: str | None = None
    profile: str | None = None
    plant: Annotated[str, Field(min_length=1)] | None = None
    """ideal, workshop or a profile's file, if the plant is the judge."""
    parameters: dict[str, Value] = Field(default_factory=dict)
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS), NOT_A_FLAG]
    """How many count; with a sequential rule, the most."""
    sequential: Sequential | None = None
    confidence: Annotated[float, Field(ge=0.8, le=0.9999), NOT_A_FLAG] = 0.95
    thresholds: Thresholds = Thresholds()
    seeds: Seeds | None = None
    """Each draws one start. Left out, they are drawn at random as the protocol is frozen."""
    specimens: tuple[Specimen, ...] = Field(default=(), max_length=100)
    """Used in turn."""
    fault: str = Field(default=NO_FAULT, pattern=r"^[a-z][a-z0-9_]{0,63}$")
    """One of its task's."""
    slices: tuple[Factor, ...] = ("material", "start")
    judge: JudgeKind | None = None
    start_tolerance: Tolerance = Tolerance()
    aborted: Literal["failure", "excluded"] = "failure"
    max_excluded: Annotated[int, Field(ge=0), NOT_A_FLAG] = 0
    """Aborted trials beyond these are failures."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if causes := [cause for cause, present in self._contradictions().items() if present]:
            raise ValueError(". And ".join(causes))
        return self

    @property
    def rule(self) -> SequentialRule | None:
        if not (plan := self.sequential):
            return None
        threshold = self.thresholds.success
        return SequentialRule(threshold, plan.expected_rate, self.confidence, plan.power)

    @property
    def given(self) -> dict[str, str]:
        """The parameters, as a goal carries them."""
        return {name: str(value) for name, value in self.parameters.items()}

    def _contradictions(self) -> dict[str, object]:
        limits, plan, names = self.thresholds, self.sequential, [s.name for s in self.specimens]
        seeds = len(seeds_from(self.seeds)) if self.seeds else MAX_TRIALS
        hopeless = plan and plan.expected_rate < limits.success + MIN_MARGIN
        least = self.rule.least_trials if not hopeless and self.rule else 0
        bridge = least_bridge_trials(limits.success, self.confidence) if self.bridges else 0
        return {
            f"a bridge at {limits.success:g} needs {bridge} trials; allow as many": (
                self.trials < bridge
            ),
            "a bridge has no sequential rule and no thresholds.slice_success; remove them": (
                self.bridges and (plan or limits.slice_success)
            ),
            f"seeds has {seeds} starts for {self.trials} trials; widen it": seeds < self.trials,
            "sequential.expected_rate is not above thresholds.success; raise it": hopeless,
            f"the sequential rule cannot qualify in {self.trials} trials; allow {least} or more": (
                self.trials < least
            ),
            "a slice's bound is valid only for a fixed number of trials; remove "
            "thresholds.slice_success or sequential": plan and limits.slice_success,
            "thresholds.slice_success has no slices to apply to; list some": (
                limits.slice_success and not self.slices
            ),
            "slices names a factor twice; keep one": len(set(self.slices)) < len(self.slices),
            "slices has specimen, and there are no specimens; list them": (
                "specimen" in self.slices and not names
            ),
            "two specimens have one name; tell them apart": (
                len({name.casefold() for name in names}) < len(names)
            ),
            f"{len(names)} specimens cannot each be tried in {self.trials} trials; add trials": (
                len(names) > self.trials
            ),
            "the plant draws its own materials; remove specimens, or judge by an operator on a "
            "cell": names and self.judge == "plant",
            "a real robot has no plant, and an operator takes a simulated cell as it was started; "
            "remove plant, or give it to `up`": self.judge == "operator" and self.plant,
            "only the plant can inject a fault; remove fault": (
                self.judge == "operator" and self.fault != NO_FAULT
            ),
            "`aborted: excluded` and a max_excluded above 0 go together; give both or neither": (
                (self.aborted == "excluded") != bool(self.max_excluded)
            ),
            "max_excluded is over a tenth of the trials, enough to hide failures; lower it": (
                self.max_excluded > max(1, self.trials // 10)
            ),
        }
