"""Errors of box, marker and hand-eye poses: python -m benchmarks.objects [boxes markers hand_eye]

`covered` is the share of errors inside the stated 95% region, in all six dimensions together.
"""

import argparse
import json
import time
from collections import defaultdict

import numpy as np

from benchmarks import object_scenes as scenes
from hardware_profiles.loading import load_profile
from hardware_profiles.schema.entities import Marker
from perception_bridge.hand_eye.images import calibrate_images
from perception_bridge.hand_eye.measurements import Corners
from perception_bridge.hand_eye.problem import Problem
from perception_bridge.hand_eye.transforms import stacked
from perception_bridge.objects.box import boxes_in
from perception_bridge.objects.marker_corners import SQUARE, sight_markers
from perception_bridge.objects.markers import locate_fixture
from perception_bridge.objects.poses import PoseEstimate, apart, motion_between, moved
from twinloop_io.output import note
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose, unit
from twinloop_types.seeds import seed_range

CHI2_95 = 12.59
WRONG_M, WRONG_RAD = 0.02, np.radians(10)


class Tally:
    def __init__(self) -> None:
        self.present = self.false = 0
        self.errors: list[tuple[float, float, bool]] = []
        self.others: dict[str, list[float]] = defaultdict(list)

    def add(self, estimate: PoseEstimate, truth: Pose) -> None:
        distance_m, angle_rad = apart(estimate.pose, truth)
        gap = motion_between(estimate.pose, truth)
        covered = bool(gap @ np.linalg.solve(estimate.covariance, gap) < CHI2_95)
        if distance_m > WRONG_M or angle_rad > WRONG_RAD:
            self.false += 1
        else:
            self.errors.append((distance_m * 1e3, np.degrees(angle_rad), covered))

    def report(self, case: str) -> None:
        row = {
            "case": case,
            "present": self.present,
            "found": len(self.errors),
            "false": self.false,
        }
        if self.errors:
            mm, degrees, covered = np.transpose(self.errors)
            row["median_p95_max_mm"] = np.percentile(mm, [50, 95, 100]).round(2).tolist()
            row["median_p95_max_deg"] = np.percentile(degrees, [50, 95, 100]).round(3).tolist()
            row["covered"] = round(covered.mean(), 2)
        row |= {f"median_{key}": np.median(values).round(2) for key, values in self.others.items()}
        print(json.dumps(row), flush=True)


def boxes(seeds: range) -> None:
    for kind in scenes.BOX_SCENES:
        tally = Tally()
        for seed in seeds:
            frame, size_m, truths = scenes.box_scene(kind, seed)
            started_s = time.process_time()
            found, _ = boxes_in(frame, size_m.tolist())
            tally.others["cpu_ms"].append((time.process_time() - started_s) * 1e3)
            tally.present += len(truths)
            for box in found:
                if truth := next((each for each in truths if box.holds(each.position_m)), None):
                    tally.add(box.turned_towards(truth.rotation), truth)
                else:
                    tally.false += 1
                    note(f"{kind}, seed {seed}: a false find at {box.pose.position_m.round(3)} m")
        tally.report(f"box, {kind}")


def markers(seeds: range) -> None:
    tallies = {(count, depth): Tally() for count in (1, 3) for depth in (False, True)}
    for seed in seeds:
        frame, declared, truth = scenes.marker_scene(seed)
        printed = [each.printed for each in declared]
        for (count, depth), tally in tallies.items():
            tally.present += 1
            started_s, depth_mm = time.process_time(), frame.depth_mm if depth else None
            result = locate_fixture(frame.rgb, depth_mm, frame.intrinsics, printed[:count])
            tally.others["cpu_ms"].append((time.process_time() - started_s) * 1e3)
            if result.fixture:
                tally.add(result.fixture, truth)
    for (count, depth), tally in tallies.items():
        tally.report(f"{count} marker(s), {'with' if depth else 'no'} depth")


def hand_eye(seeds: range) -> None:
    """Twenty images of an 80 mm marker. A rough arm is off by 0.3 mm and 0.03° on each axis."""
    camera, marker = load_profile("ur5e_2f85").camera, Marker(id=9, size_m=0.08)
    offsets = {"2-5 mm, 0.5 deg off": (0.002, 0.005, 0.5), "100-200 mm, 10 deg off": (0.1, 0.2, 10)}
    for case, (least_m, most_m, degrees) in offsets.items():
        tallies = {"exact arm": Tally(), "rough arm, 2 wrong rows": Tally()}
        for seed in seeds[::3]:
            random = np.random.default_rng(seed)
            shift_m = unit(random.normal(size=3)) * random.uniform(least_m, most_m)
            turn_rad = unit(random.normal(size=3)) * np.radians(degrees)
            truth = moved(camera.optical_pose.pose, np.append(shift_m, turn_rad))
            mount, tools = scenes.tool_poses(random, truth, 20)
            seen = []
            for tool in tools:
                image = scenes.drawn(
                    random, marker, truth.inverse() @ tool @ mount, camera.intrinsics
                )
                sightings = sight_markers(image, camera.intrinsics, marker.dictionary)
                seen += [(tool, each.rays) for each in sightings if each.id == marker.id]
            slips = random.normal(size=(len(seen), 6)) * np.repeat([3e-4, np.radians(0.03)], 3)
            slips[:2] *= 50
            for rough, tally in enumerate(tallies.values()):
                tally.present += 1
                links = stacked(moved(tool, rough * slips[at]) for at, (tool, _) in enumerate(seen))
                pixels = camera.intrinsics.pixels(np.array([rays for _, rays in seen]))
                corners = Corners(SQUARE * marker.size_m, pixels, camera.intrinsics)
                try:
                    fit = calibrate_images(
                        Problem(links, corners, False), [*map(str, range(len(seen)))]
                    )
                except InputError:
                    continue
                tally.add(fit.camera, truth)
                work_m = np.array([0.5, 0.2, 0.04])
                placed_m = (fit.camera.pose @ truth.inverse()).apply(work_m)
                tally.others["mm_at_eyelet"].append(float(np.linalg.norm(placed_m - work_m)) * 1e3)
                tally.others["residual_px"].append(fit.residual.distance)
                tally.others["leave_one_out_px"].append(fit.left_out.distance)
        for arm, tally in tallies.items():
            tally.report(f"hand-eye, {case}, {arm}")


def main() -> None:
    parts = {part.__name__: part for part in (boxes, markers, hand_eye)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="|".join(parts))
    parser.add_argument("--seeds", default="200100:200130", type=seed_range)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.seeds)


if __name__ == "__main__":
    main()
