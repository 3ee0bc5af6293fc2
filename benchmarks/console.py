"""The twin's command period with a console open in Chromium, against that with none.

python -m benchmarks.console [ROUNDS]    about 50 s a round; by default 8

One cell, with every sensor, swings its arm throughout. Each round measures both ways, in
alternating order, and with none there is no console's process and no browser.
"""

import json
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from playwright.sync_api import sync_playwright
from trajectory_msgs.msg import JointTrajectory

from benchmarks.control import running_cell
from twinloop_console.beside import console_beside

_ROUNDS, _SWINGS, _SETTLE_S = 8, 4, 2.0
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextmanager
def _open_console(namespace: str) -> Iterator[None]:
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with console_beside(namespace) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", _LOOPBACK_ONLY]
        )
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.goto(url)

        def await_cell_and_camera() -> None:
            page.wait_for_selector("body:not(.stale) #veil:empty", state="attached")
            page.wait_for_selector("body:not(.stale) #no-picture:empty", state="attached")

        await_cell_and_camera()
        yield
        await_cell_and_camera()
        browser.close()


def main(rounds: int) -> dict[str, Any]:
    periods_s: dict[str, list[list[float]]] = {"none": [], "open": []}
    outcomes: dict[str, list[str]] = {"none": [], "open": []}
    with running_cell("") as (operator, processes, namespace):
        operator.swing()
        commands = operator.record(JointTrajectory, operator.profile.arm.command_topic)
        for number in range(rounds):
            for way in ("none", "open")[:: -1 if number % 2 else 1]:
                with _open_console(namespace) if way == "open" else nullcontext():
                    operator.pause(_SETTLE_S)
                    periods_s[way].append([])
                    for _ in range(_SWINGS):
                        commands.clear()
                        started_s = time.time()
                        outcomes[way].append(operator.swing())
                        stamps_s = [stamp_s for stamp_s, _ in commands if stamp_s > started_s]
                        periods_s[way][-1] += np.diff(stamps_s).tolist()
                processes.check()

    def p99_ms(samples_s: Any) -> float:
        return round(1e3 * float(np.percentile(samples_s, 99)), 2)

    pooled = {way: p99_ms(np.concatenate(each)) for way, each in periods_s.items()}
    return {
        "moves_succeeded": {
            way: f"{each.count('succeeded')} of {len(each)}" for way, each in outcomes.items()
        },
        "periods": {way: sum(map(len, each)) for way, each in periods_s.items()},
        "p99_period_ms_by_round": {way: [*map(p99_ms, each)] for way, each in periods_s.items()},
        "p99_period_ms": pooled,
        "p99_period_ratio": round(pooled["open"] / pooled["none"], 3),
    }


if __name__ == "__main__":
    print(json.dumps(main(int(sys.argv[1]) if sys.argv[1:] else _ROUNDS)))
