"""A force held while sliding, and the loop's delay: python -m benchmarks.compliance --seeds A:B

A steel pin that is picked up first, or the closed fingertips, slide 40 mm over a fixed
plate that is tilted by 3°, which nobody declared.
"""

import argparse
import json
import math
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from benchmarks.skills import add_plant_option
from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Profile
from qualification.host import LocalCell
from qualification.plants import load_plant
from qualification.tasks.loading import load_for_plant
from sim_bridge.plant.errors import PlantSpec
from sim_bridge.plant.plant import Readings
from sim_bridge.twin.admittance import LEAD, own_delay_s
from sim_bridge.world.cell import TIMESTEP_S
from skill_executor.runs import Run
from twinloop_types.geometry import Array, Pose
from twinloop_types.seeds import seed_range

FORCE_N, TILT_RAD = 5.0, math.radians(3)
_WINDOW_S = 0.02
_PACK = """format: 3
name: wipe
goal: Slide over the plate, pressing on it.
scene:
  plate:
    box_m: [0.14, 0.14, 0.03]
    fixed: true
    start: {{x_m: 0.5, y_m: -0.1}}
    told_within: {{position_m: 0.002, angle_rad: 0.0}}
  pin:
    cylinder: {{diameter_m: 0.012, height_m: 0.06}}
    mass_kg: 0.054
    start: {{x_m: 0.5, y_m: 0.06}}
success: [{{check: at, with: {{entity: tool, position_m: [{to_m}, 0.04], within_m: 0.03}}}}]
procedure:
{first}
  - {{step: move_until_contact, with: {{within_m: 0.06}}}}
  - {{step: press, with: {{force_n: {force_n}, against: plate}}}}
  - step: slide
    with: {{force_n: {force_n}, against: plate, by_m: [{by_m}, 0], speed_m_s: {speed_m_s}}}
verifier: {{check: at, with: {{entity: tool, position_m: [{to_m}, 0.04], within_m: 0.03}}}}
timeout_s: 120
"""
_FIRST = {
    "pin": """  - {step: pick, with: {entity: pin}}
  - {step: move_to, with: {position_m: [0.5, -0.1, 0.08]}}""",
    "fingertips": """  - {step: grip, with: {gap_m: 0.002}}
  - {step: move_to, with: {position_m: [0.5, -0.1, 0.045]}}""",
}


class Watched(LocalCell):
    """Keeps the true force along the plate's normal, at every step of the plant."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.normal_n: list[float] = []
        self.tool_m: list[Array] = []

    def deliver(self, readings: Readings) -> None:
        super().deliver(readings)
        world, total_n, wrench = self.plant.world, 0.0, np.zeros(6)
        on_plate = world.bodies["plate"].owns_geom[world.data.contact.geom].any(axis=1)
        for contact in np.flatnonzero(on_plate).tolist():
            mujoco.mj_contactForce(world.model, world.data, contact, wrench)
            total_n += wrench[0]
        self.normal_n.append(total_n)
        self.tool_m.append(world.data.site_xpos[world.robot.tool_site].copy())


def slide(
    profile: Profile, plant: PlantSpec, seed: int, speed_m_s: float, tool: str
) -> dict[str, Any]:
    """In a direction of the seed's, uphill on even seeds and downhill on odd ones."""
    heading_rad = np.random.default_rng(seed).uniform(0, math.tau)
    way: Array = np.array([math.cos(heading_rad), math.sin(heading_rad)])
    by_m, to_m = (
        ", ".join(map("{:.5f}".format, each)) for each in (0.04 * way, 0.04 * way + [0.5, -0.1])
    )
    with tempfile.TemporaryDirectory() as folder:
        text = _PACK.format(
            force_n=FORCE_N, by_m=by_m, to_m=to_m, speed_m_s=speed_m_s, first=_FIRST[tool]
        )
        Path(folder, "pack.yaml").write_text(text)
        cell = Watched(profile, seed, task=load_for_plant(folder, profile).task, plant=plant)
        plate, lean_rad = cell.plant.world.bodies["plate"], TILT_RAD * (-1) ** seed
        tilt = Pose.from_rpy((0, 0, 0), (lean_rad * way[1], -lean_rad * way[0], 0)).rotation
        plate.place(replace(plate.pose, rotation=tilt @ plate.pose.rotation))
        run, began = cell.executor.start(folder, {}, cell.now_s), 0
        assert isinstance(run, Run), run
        while not (result := run.result):
            cell.tick()
            if run.progress.step == "move_to":
                cell.plant.filming = set()
            began = began or len(cell.normal_n) * (run.progress.step == "slide")
    steps = round(_WINDOW_S / TIMESTEP_S)
    errors_n = np.convolve(cell.normal_n[began:], np.ones(steps) / steps, "valid") - FORCE_N
    gone_m = np.linalg.norm(cell.tool_m[began:] - cell.tool_m[began], axis=1)[: len(errors_n)]
    measured_s = cell.twin.servo_delay_s
    return {
        "fault": result.fault and str(result.fault),
        "worst_n": np.abs(errors_n).max(),
        "worst_after_1_mm_n": np.abs(errors_n[gone_m > 0.001]).max(initial=0),
        "rms_n": np.sqrt(np.square(errors_n).mean()),
        "share_within_1_n": (np.abs(errors_n) <= 1).mean(),
        "servo_delay_error_s": abs(measured_s - cell.scene.servo_lag_s),
        "delay_s": own_delay_s(profile) + (1 - LEAD) * measured_s,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", required=True, type=seed_range)
    parser.add_argument("--profile", default="ur5e_2f85", type=load_profile)
    parser.add_argument("--speed", default=0.005, type=float, help="In m/s.")
    parser.add_argument("--tool", default="pin", choices=_FIRST)
    add_plant_option(parser)
    options = parser.parse_args()
    plant = load_plant(options.plant, options.profile)
    runs = [
        slide(options.profile, plant, seed, options.speed, options.tool) for seed in options.seeds
    ]
    figures = {
        name: dict(
            zip(
                ("least", "median", "most"),
                np.percentile([each[name] for each in runs], [0, 50, 100]).round(4).tolist(),
                strict=True,
            )
        )
        for name in runs[0]
        if name != "fault"
    }
    held = sum(bool(each["worst_n"] <= 1 and not each["fault"]) for each in runs)
    faults = [each["fault"] for each in runs if each["fault"]]
    print(json.dumps({"runs": len(runs), "held_to_1_n": int(held), "faults": faults} | figures))


if __name__ == "__main__":
    main()
