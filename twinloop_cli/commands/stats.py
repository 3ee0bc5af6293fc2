"""`twinloop stats`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from twinloop_cli.answers import Answer, Commands
from twinloop_cli.arguments import Confidence, Force, Plot
from twinloop_io.writing import Output
from twinloop_types.errors import InputError
from twinloop_types.text import listed

if TYPE_CHECKING:
    from qualification.statistics.agreement import Agreement
    from qualification.statistics.bounds import Estimate

app = Commands("Bounds, plans and comparisons, from counts or CSV.")

Outcomes = Annotated[Path, typer.Argument(help="CSV with the columns seed and success.")]


@app.command()
def bound(
    file: Annotated[Path | None, typer.Argument(help="CSV with a column success.")] = None,
    successes: Annotated[int | None, typer.Option(help="Instead of a file.")] = None,
    trials: Annotated[int | None, typer.Option(help="Instead of a file.")] = None,
    by: Annotated[str | None, typer.Option(help="The file's column to slice by.")] = None,
    jointly: Annotated[
        bool, typer.Option("--jointly", help="Make all the slices' lower bounds hold at once.")
    ] = False,
    confidence: Confidence = 0.95,
) -> Answer:
    """Exact one-sided bounds on a success rate, for a number of trials fixed beforehand."""
    from qualification.statistics.bounds import Estimate, by_slice

    extra: dict[str, Any] = {}
    lines = []
    if jointly and not by:
        raise InputError("--jointly is about slices. Add --by COLUMN.")
    if file and successes is None and trials is None:
        from qualification.statistics.files import read_slices

        outcomes, skipped = read_slices(file, by)
        successes, trials = sum(success for _, success in outcomes), len(outcomes)
        slices = by_slice(outcomes, confidence, jointly=jointly) if by else {}
        extra = {
            "slices": {name: asdict(estimate) for name, estimate in slices.items()},
            "jointly": jointly,
            "skipped_lines": skipped,
        }
        lines = [f"  {name}: {_estimate(estimate)}" for name, estimate in slices.items()]
        lines += _skipped(file, skipped)
    elif file or by or successes is None or trials is None:
        raise InputError("Give either --successes K and --trials N, or a file and perhaps --by.")
    overall = Estimate.of(successes, trials, confidence)
    return Answer(
        {**asdict(overall), "confidence": confidence, **extra},
        "\n".join([f"{_estimate(overall)} ({_sidedness(confidence)}).", *lines]),
    )


@app.command()
def plan(
    threshold: Annotated[float, typer.Option(help="The success rate to be shown.")] = 0.95,
    failures: Annotated[int, typer.Option(min=0, max=1000, help="List up to this many.")] = 5,
    rate: Annotated[float | None, typer.Option(help="The true rate that you expect.")] = None,
    power: Annotated[float, typer.Option(help="The chance of qualifying at that rate.")] = 0.9,
    max_trials: Annotated[int, typer.Option(help="The sequential campaign's cap.")] = 100_000,
    confidence: Confidence = 0.95,
) -> Answer:
    """How many trials it takes to show a success rate."""
    from qualification.statistics.bounds import check_fraction, least_trials

    check_fraction("power", power)
    needed = [least_trials(threshold, confidence, count) for count in range(failures + 1)]
    document: dict[str, Any] = {
        "threshold": threshold,
        "confidence": confidence,
        "trials": needed[0],
        "by_failures": [{"failures": count, "trials": n} for count, n in enumerate(needed)],
        "rate": rate,
        "power": power,
        "fixed": None,
        "sequential": None,
    }
    lines = [
        f"To show a rate of {threshold} with {_percent(confidence)} confidence, choose one "
        "row before the first trial:",
        "  failures allowed  trials",
        *(f"  {count:16}  {n:6}" for count, n in enumerate(needed)),
    ]
    if rate is not None:
        from qualification.statistics.planning import fixed_design, forecast
        from qualification.statistics.sequential import SequentialRule

        rule = SequentialRule(threshold, rate, confidence, power)
        fixed = fixed_design(threshold, rate, confidence, power)
        good, marginal = (forecast(rule, true, max_trials) for true in (rate, threshold))
        document["fixed"] = {**asdict(fixed), "qualified": fixed.chance(rate)}
        document["sequential"] = {
            "least_trials": rule.least_trials,
            "max_trials": max_trials,
            "at_rate": asdict(good),
            "at_threshold": asdict(marginal),
        }
        lines += [
            f"If the true rate is {rate}:",
            f"  fixed: {fixed.trials} trials, of which {fixed.failures} may fail; "
            f"{fixed.chance(rate):.1%} of campaigns qualify.",
            f"  sequential: {good.mean_trials:.0f} trials on average, and 19 times in 20 at most "
            f"{good.trials_95}; {good.qualified:.1%} qualify, after {rule.least_trials} or more.",
        ]
    return Answer(document, "\n".join(lines))


@app.command()
def compare(a: Outcomes, b: Outcomes, plot: Plot = None, force: Force = False) -> Answer:
    """Whether two variants differ, by the exact sign test on the seeds that they share."""
    from qualification.statistics import comparison
    from qualification.statistics.files import read_outcomes, read_plants

    (first, skipped_a), (second, skipped_b) = read_outcomes(a), read_outcomes(b)
    result = comparison.compare(first, second)
    if not result.pairs:
        raise InputError(f"{a} and {b} share no seed. Run both variants on the same seeds.")
    if plot:
        from qualification.reports import plots

        picture = Output(plot, force=force, inputs=(a, b))
        picture.write(plots.comparison(result, str(a), str(b), plot.suffix))
    plants = read_plants(a), read_plants(b)
    lines = [
        *_other_plants(a, b, *plants),
        f"Of {result.pairs} shared seeds, {result.only_a} succeeded only in {a}, {result.only_b} "
        f"only in {b}, {result.both} in both and {result.neither} in neither.",
        f"Exact two-sided sign test: p = {result.p_value:.3g}.",
        *_listed(f"Seeds left out, being only in {a}", result.unpaired_a),
        *_listed(f"Seeds left out, being only in {b}", result.unpaired_b),
        *_skipped(a, skipped_a),
        *_skipped(b, skipped_b),
    ]
    return Answer(
        {**asdict(result), "skipped_lines_a": skipped_a, "skipped_lines_b": skipped_b}
        | {"plants_a": plants[0], "plants_b": plants[1]},
        "\n".join(lines),
    )


@app.command()
def agreement(
    file: Annotated[Path, typer.Argument(help="CSV with the columns policy, real and sim.")],
    task: Annotated[str | None, typer.Option(help="Only the rows with this task.")] = None,
    plot: Plot = None,
    force: Force = False,
) -> Answer:
    """Whether simulation ranks and rates policies as reality does."""
    from qualification.statistics import agreement as measures
    from qualification.statistics.files import read_rates

    tasks = read_rates(file, task)
    if plot:
        from qualification.reports import plots

        Output(plot, force=force, inputs=[file]).write(plots.agreement(tasks, plot.suffix))
    results = {
        name: measures.agreement(real=rates["real"], sim=rates["sim"])
        for name, rates in tasks.items()
    }
    first = asdict(next(iter(results.values())))
    # Pooled, the tasks' different difficulties would pass for agreement about the policies.
    overall = first if len(results) == 1 else dict.fromkeys(first)
    return Answer(
        {**overall, "tasks": {name: asdict(result) for name, result in results.items() if name}},
        "\n".join(f"{name or file}: {_agreement(result)}" for name, result in results.items()),
    )


@app.command()
def ppi(
    real: Annotated[Path, typer.Option(help="CSV of a few real trials: seed, success.")],
    sim: Annotated[Path, typer.Option(help="CSV of many simulated ones, with those seeds.")],
    confidence: Confidence = 0.95,
) -> Answer:
    """A prediction-powered interval on the real success rate. It is never a verdict."""
    from qualification.statistics.files import read_outcomes
    from qualification.statistics.prediction import prediction_powered

    (few, skipped_real), (many, skipped_sim) = read_outcomes(real), read_outcomes(sim)
    if len(few) > len(many):
        raise InputError(
            f"{real} has more trials than {sim}. If they are swapped, swap them back; if not, "
            "simulate at least every real seed."
        )
    result = prediction_powered(real=few, sim=many, confidence=confidence)
    ratio = (result.upper - result.lower) / (result.real_only_upper - result.real_only_lower)
    lines = [
        f"Prediction-powered estimate of the real rate, not a verdict: {result.estimate:.3f}, "
        f"from {_down(result.lower)} to {_up(result.upper)} ({_percent(confidence)}, two-sided).",
        f"It rests on {result.sim_trials} simulated trials and {result.pairs} real repeats, "
        f"of which {result.disagreements} ended differently.",
        f"The real trials alone, {result.real_successes} of {result.real_trials}: from "
        f"{_down(result.real_only_lower)} to {_up(result.real_only_upper)}. With simulation, the "
        f"interval is {abs(ratio - 1):.0%} {'narrower' if ratio < 1 else 'wider'}.",
        *_listed("Real seeds that were not simulated", result.unpaired_real),
        *_skipped(real, skipped_real),
        *_skipped(sim, skipped_sim),
    ]
    document = {
        "evidence": "prediction_powered",
        "is_verdict": False,
        "confidence": confidence,
        **asdict(result),
        "width_ratio": ratio,
        "skipped_lines_real": skipped_real,
        "skipped_lines_sim": skipped_sim,
    }
    return Answer(document, "\n".join(lines))


@app.command()
def sweep(
    file: Annotated[Path, typer.Argument(help="CSV with the columns value, seed and success.")],
    by: Annotated[str, typer.Option(help="The column with the factor's values.")] = "value",
    confidence: Confidence = 0.95,
    plot: Plot = None,
    force: Force = False,
) -> Answer:
    """Bounds for each value of a factor, and a paired test of each against the first."""
    from qualification.statistics.files import read_plants, read_sweep

    outcomes, skipped = read_sweep(file, by)
    picture = Output(plot, force=force, inputs=[file]) if plot else None
    document, text = sweep_answer(outcomes, confidence, by, picture)
    plants = read_plants(file)
    mixed = [f"Its trials ran on different plants: {listed(plants)}."] * (len(plants) > 1)
    text = "\n".join([*mixed, text, *_skipped(file, skipped)])
    return Answer({**document, "skipped_lines": skipped, "plants": plants}, text)


def sweep_answer(
    outcomes: Mapping[str, Mapping[int, bool]], confidence: float, factor: str, plot: Output | None
) -> tuple[dict[str, Any], str]:
    from qualification.statistics.comparison import summarize_sweep

    values, lines = [], []
    for level in summarize_sweep(outcomes, confidence):
        line, against = f"{level.value}: {_estimate(level.estimate)}", None
        if test := level.against_first:
            against = {
                "pairs": test.pairs,
                "lost": test.only_a,
                "gained": test.only_b,
                "unpaired": len(test.unpaired_a) + len(test.unpaired_b),
                "p_value": test.p_value,
                "holm_p_value": level.holm_p_value,
            }
            line += (
                f"; on {test.pairs} seeds shared with the first, {test.only_a} lost and "
                f"{test.only_b} gained, p = {test.p_value:.3g} (Holm: {level.holm_p_value:.3g})"
            )
        values.append({"value": level.value, **asdict(level.estimate), "against_first": against})
        lines.append(line)
    lines.append(f"Bounds are exact, {_sidedness(confidence)}.")
    document = {"confidence": confidence, "values": values}
    if plot:
        from qualification.reports import plots

        plot.write(plots.sweep(document, factor, plot.path.suffix))
    return document, "\n".join(lines)


def _down(lower: float) -> str:
    """A bound is rounded outwards, so that it never seems to reach a threshold that it misses."""
    return f"{math.floor(round(lower * 1e4, 8)) / 1e4:.4f}"


def _up(upper: float) -> str:
    return f"{math.ceil(round(upper * 1e4, 8)) / 1e4:.4f}"


def _percent(fraction: float) -> str:
    return f"{100 * fraction:.10g}%"


def _sidedness(confidence: float) -> str:
    return f"each one-sided at {_percent(confidence)}"


def _estimate(estimate: "Estimate") -> str:
    return (
        f"{estimate.successes} of {estimate.trials} succeeded; the rate is at least "
        f"{_down(estimate.lower)} and at most {_up(estimate.upper)}"
    )


def _agreement(result: "Agreement") -> str:
    pearson, spearman = (
        "undefined" if value is None else f"{value:.3f}"
        for value in (result.pearson, result.spearman)
    )
    return (
        f"MMRV {result.mmrv:.3f}, Pearson {pearson}, Spearman {spearman}, mean absolute gap "
        f"{result.mean_absolute_gap:.3f} ({result.policies} policies)"
    )


def _listed(what: str, numbers: Sequence[int]) -> list[str]:
    return [f"{what}: {listed(numbers, 10)}."] if numbers else []


def _other_plants(a: Path, b: Path, of_a: list[str], of_b: list[str]) -> list[str]:
    if of_a == of_b:
        return []
    first, second = (f"the plant {listed(each)}" if each else "none named" for each in (of_a, of_b))
    return [f"The plants differ, which may explain any difference: {a} has {first}, {b} {second}."]


def _skipped(path: Path, lines: Sequence[int]) -> list[str]:
    return _listed(f"Lines of {path} not counted, as success is empty", lines)
