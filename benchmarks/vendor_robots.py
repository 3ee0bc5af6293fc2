"""The main job on vendors' robots, each made by one `profile new` and never edited.

python -m benchmarks.vendor_robots --seeds A:B --out FOLDER \\
    --xarm xarm_ros2 --menagerie mujoco_menagerie \\
    --ur Universal_Robots_ROS2_Description --robotiq ros2_robotiq_gripper

A robot whose folders are not given is left out. FOLDER keeps the profiles and each trial, and a
run that was stopped goes on from there. Seeds below 100000 must not be reported.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.skills import add_plant_option, measure, summarize
from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.loading import load_profile
from twinloop_types.seeds import seed_range

SKILLS = ("place_object", "thread_rope")


def descriptions(options: argparse.Namespace) -> dict[str, list[str | Path]]:
    robots: dict[str, list[str | Path]] = {}
    if options.xarm:
        robots["xarm6"] = [
            *("--model", options.xarm / "xarm_description/urdf/xarm_device.urdf.xacro"),
            *("--arg", "dof=6", "--arg", "add_gripper=true", "--tool-frame", "link_tcp"),
        ]
    if options.menagerie:
        model = options.menagerie / "ufactory_xarm7/xarm7.xml"
        robots["xarm7"] = ["--model", model, "--tool-frame", "link7"]
    if options.ur and options.robotiq:
        gripper = options.robotiq / "robotiq_description/urdf/robotiq_2f_85_gripper.urdf.xacro"
        robots["ur10e_2f85"] = [
            *("--model", options.ur / "urdf/ur.urdf.xacro", "--arg", "ur_type=ur10e"),
            *("--tool-frame", "tool0", "--gripper", gripper, "--gripper-pose", "0,0,0.011"),
        ]
    return robots


def twinloop(*words: str | Path) -> None:
    command = [Path(sys.executable).with_name("twinloop"), *words]
    subprocess.run(command, check=True, stdout=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for vendor in ("xarm", "menagerie", "ur", "robotiq"):
        parser.add_argument(f"--{vendor}", type=Path, metavar="FOLDER")
    parser.add_argument("--seeds", required=True, type=seed_range)
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--skills", default=SKILLS, nargs="+")
    parser.add_argument("--workers", default=os.cpu_count(), type=int)
    add_plant_option(parser)
    options = parser.parse_args()
    for name, words in descriptions(options).items():
        file = options.out / f"{name}.yaml"
        twinloop("profile", "new", *words, "--cell-from", "ur5e_2f85", "--out", file, "--force")
        twinloop("profile", "check", file)
        options.profile = load_profile(str(file))
        options.log = options.out / f"{name}-{fingerprint(options.profile)[:12]}.jsonl"
        for skill in options.skills:
            options.skill = skill
            summary = summarize(measure(options, skill, "none"))
            print(json.dumps({"robot": name, "skill": skill, **summary}), flush=True)


if __name__ == "__main__":
    main()
