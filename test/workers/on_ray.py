"""Run by test_ray.py, as the first process in namespaces of its own."""

import json
import sys
from functools import partial
from pathlib import Path

from workers import chores

from benchmarks import cluster
from twinloop_types.errors import InputError
from twinloop_workers.pool import open_pool


def main(folder):
    cluster.start_head(folder, cpus=1)
    found = {}
    with open_pool(1, cluster.ADDRESS) as pool:
        found["results"] = list(pool.map(partial(chores.dying, folder, 1), range(3)))
        found["runs"] = [len((folder / str(job)).read_text()) for job in range(3)]
        try:
            list(pool.map(chores.square, [-1]))
        except chores.PickyError as error:
            found["error"] = str(error)
    (other := folder / "site/mujoco-0.1.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: mujoco\nVersion: 0.1\n")
    sys.path.insert(0, str(other.parent))
    try:
        with open_pool(1, cluster.ADDRESS):
            pass
    except InputError as error:
        found["refusal"] = str(error)
    print(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
