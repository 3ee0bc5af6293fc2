"""Threading's success against the ratio of the bore to the rope's diameter, as a curve.

python -m benchmarks.bore --seeds A:B --plot bore.png

Every ratio runs on the same seeds, with a rope of one diameter and the bore declared as it is.
Seeds below 100000 are for development, and must not be reported.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import yaml
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from benchmarks.skills import add_plant_option, logged_trials, summarize
from hardware_profiles.loading import load_profile, profile_reference
from hardware_profiles.schema import Profile
from qualification.plants import NAMED_PLANTS
from qualification.statistics.bounds import Estimate
from twinloop_io.figures import BLUE, drawn
from twinloop_types.seeds import seed_range

RATIOS = (4.0, 3.0, 2.5, 2.0, 1.6, 1.3)
_SKILL = "thread_rope"


def with_bore(base: str, diameter_m: float, ratio: float, folder: Path) -> Profile:
    cell = {
        "eyelet": {"bore_m": [ratio * diameter_m] * 2},
        "rope": {"diameter_m": [diameter_m] * 2},
    }
    document = {"format": 1, "extends": profile_reference(base), "cell": cell}
    (path := folder / f"bore_{ratio:g}.yaml").write_text(yaml.safe_dump(document))
    return load_profile(path)


def curve(rates: dict[float, Estimate], title: str, suffix: str) -> bytes:
    def draw(figure: Figure) -> None:
        axes, ratios = figure.subplots(), sorted(rates)
        found = [rates[ratio] for ratio in ratios]
        shares = [each.successes / each.trials for each in found]
        bounds = [each.lower for each in found], [each.upper for each in found]
        axes.fill_between(ratios, *bounds, color=BLUE, alpha=0.15, linewidth=0)
        axes.plot(ratios, shares, "o-", color=BLUE, clip_on=False)
        axes.set(xscale="log", ylim=(0, 1), title=title)
        axes.set_xticks(ratios, [f"{r:g}\n{rates[r].successes}/{rates[r].trials}" for r in ratios])
        axes.set(
            xlabel="bore over the rope's diameter", ylabel="success, with one-sided 95% bounds"
        )
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(PercentFormatter(1))

    return drawn(draw, (7, 3.6), suffix)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", required=True, type=seed_range)
    parser.add_argument("--ratios", default=RATIOS, nargs="+", type=float)
    parser.add_argument("--diameter", default=0.0065, type=float, help="The rope's, in metres.")
    parser.add_argument("--workers", default=os.cpu_count(), type=int)
    parser.add_argument("--profile", default="ur5e_2f85")
    add_plant_option(parser)
    parser.add_argument("--log", type=Path, help="Keeps each trial, and resumes from them.")
    parser.add_argument("--plot", type=Path, help="A .png, .svg or .pdf.")
    options, rates = parser.parse_args(), dict[float, Estimate]()
    if options.plant not in NAMED_PLANTS:
        parser.error("a plant from a file would keep its own bore; give ideal or workshop")
    with tempfile.TemporaryDirectory() as folder:
        for ratio in options.ratios:
            profile = with_bore(options.profile, options.diameter, ratio, Path(folder))
            arm = ["bore", options.profile, options.diameter, ratio]
            figures = summarize(logged_trials(options, arm, profile, _SKILL, "none"))
            rates[ratio] = Estimate.of(figures["successes"], figures["trials"], 0.95)
            bore_mm = round(1e3 * ratio * options.diameter, 2)
            line = {"ratio": ratio, "bore_mm": bore_mm, "plant": options.plant, **figures}
            print(json.dumps(line), flush=True)
    if options.plot:
        title = f"Threading a {options.diameter * 1e3:g} mm rope, on the plant {options.plant}"
        options.plot.write_bytes(curve(rates, title, options.plot.suffix))


if __name__ == "__main__":
    main()
