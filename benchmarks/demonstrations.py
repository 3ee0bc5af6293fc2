"""Five demonstrations become two hundred: python -m benchmarks.demonstrations

The five are recordings of the scripted skill in the plant, not of a person.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from hardware_profiles.loading import load_profile
from qualification.batch import bag_of, run_trial
from qualification.ledger.chain import Ledger
from qualification.trial import TrialSpec
from twinloop_learning.demonstrations import stored
from twinloop_learning.demonstrations.cloning import samples_from
from twinloop_learning.demonstrations.multiplying import multiply
from twinloop_learning.demonstrations.reading import read_demonstration
from twinloop_learning.recipes import multiplier_for, recipe_for
from twinloop_types.seeds import seed_range, spelled
from twinloop_workers.pool import InProcess


def measure(options: argparse.Namespace, scratch: Path) -> dict[str, object]:
    profile, bags = load_profile("ur5e_2f85"), options.bags or scratch
    task, multiplier = multiplier_for("thread_rope")
    out, sources = options.out or scratch / f"multiplied{stored.SUFFIX}", []
    for seed in options.recorded:
        if not (bag := bag_of(spec := TrialSpec(task, seed), bags)).exists():
            run_trial(profile, spec, bags=bags)
        sources.append(read_demonstration(bag))
    started_s = time.process_time()
    scripts = [multiplier.script(each, profile) for each in sources]
    dataset = multiply(profile, multiplier.play, scripts, options.seeds, options.count, InProcess())
    cpu_s = time.process_time() - started_s
    stored.save(out, task, profile, sources, dataset)
    if options.plot:
        options.plot.write_bytes(multiplier.picture(sources, dataset.episodes, options.plot.suffix))
    samples = samples_from([out], profile, recipe_for(task), Ledger(scratch / "ledger"))
    return {
        "recorded": len(sources),
        "seeds": spelled(dataset.tried),
        **dataset.summary(),
        "cpu_s": round(cpu_s, 1),
        "episodes_with_samples": len(samples),
        "insertion_samples": sum(len(each.actions) for each in samples),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recorded", default="610000:610005", type=seed_range)
    parser.add_argument("--seeds", default="611000:612000", type=seed_range)
    parser.add_argument("--count", default=200, type=int)
    parser.add_argument("--bags", type=Path, help="keep the recordings here, and reuse them")
    parser.add_argument("--out", type=Path, help="keep the multiplied file here")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(options, Path(scratch))))


if __name__ == "__main__":
    main()
