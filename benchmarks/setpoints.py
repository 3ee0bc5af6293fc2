"""How evenly a forward position controller is fed, in real time: python -m benchmarks.setpoints"""

import json
import time

import numpy as np
from std_msgs.msg import Float64MultiArray

from benchmarks.control import running_cell

_MOVES = 6


def evenness() -> dict[str, object]:
    with running_cell("camera: null\narm: {driver: forward_position}") as (operator, _, _):
        operator.swing()
        arm = operator.profile.arm
        log = operator.record(Float64MultiArray, arm.command_topic)
        operator.pause(1.0)
        outcomes, gaps_s, steps_rad = [], [], []
        for _ in range(_MOVES):
            started_s = time.time()
            outcomes.append(operator.swing())
            sent = [(stamp_s, message.data) for stamp_s, message in log if stamp_s > started_s]
            gaps_s += np.diff([stamp_s for stamp_s, _ in sent]).tolist()
            steps_rad += np.abs(np.diff([data for _, data in sent], axis=0)).max(axis=1).tolist()
            operator.pause(0.5)
    percentiles_ms = (1e3 * np.percentile(gaps_s, [50, 90, 99, 100])).round(2).tolist()
    return {
        "moves_succeeded": f"{outcomes.count('succeeded')} of {_MOVES}",
        "wanted_period_ms": 1e3 / arm.setpoint_rate_hz,
        "period_ms": dict(zip(("median", "p90", "p99", "max"), percentiles_ms, strict=True)),
        "largest_step_at_1_rad_s_rad": round(max(steps_rad), 4),
    }


if __name__ == "__main__":
    print(json.dumps(evenness()))
