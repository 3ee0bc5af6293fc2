"""Writes a learned pack as a folder that runs by itself: ONNX, limits, and a node's source."""

import json
import os
import re
import tempfile
from importlib.metadata import distributions, packages_distributions, version
from pathlib import Path
from typing import Any

import yaml

from hardware_profiles.documents import read_source
from hardware_profiles.schema import Profile
from hardware_profiles.schema.cell import Cell
from skill_executor.controller import CHANNELS, Limits
from skill_executor.packs.bundle import Bundle, build
from skill_executor.packs.fit import misfits
from skill_executor.packs.members import PACK_FILE
from skill_executor.packs.plan import Named
from skill_executor.software.own import imported_by
from skill_executor.steps.run_policy import RunPolicy
from twinloop_io.files import writable_folder, write_tree
from twinloop_types.errors import InputError

_NODE = "skill_executor.ros.controller_node"
_LEAST_N = 6
_KEPT = ("format", "goal", "task", "task_ranges", "scene", "surfaces", "success", "parameters")
_KEPT_TOO = ("requires", "tuned_on", "verifier", "timeout_s")
_SCRIPT = f'''"""Runs this folder's policy on a ROS 2 arm. README.md says how."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "src"))
from {_NODE} import main  # noqa: E402

sys.exit(main(Path(__file__).parent))
'''
_README = """# {name}

This runs the policy in `pack/` on {profile}, with no simulator. **Nothing is rehearsed.** It keeps
to the joints' ranges and speeds, and brakes if the force on the wrist passes {max_force_n:g} N.
It does not avoid collisions, checks no certificate, and does not verify its result.

With ROS 2 sourced, and the robot's driver running:

```sh
pip install -r requirements.txt
python node.py --ros-args -p robot:=external
ros2 service call /twinloop/run std_srvs/srv/Trigger     # It runs for {for_s:g} s.
ros2 service call /twinloop/stop std_srvs/srv/Trigger
```

Each run's end is published on `/twinloop/run_result`. The twin's evidence says nothing of this
controller. Give it a campaign of its own, with `twinloop qualify start` on the folder `pack`.
"""


def export_controller(bundle: Bundle, profile: Profile, out: Path) -> dict[str, Any]:
    step = _only_step(bundle, profile)
    policy, name = bundle.policies.declared[step.policy], f"{bundle.pack.name}_controller"
    most_n = min(step.max_force_n, bundle.pack.limits.max_load_n or step.max_force_n)
    limits = Limits(for_s=step.for_s, max_force_n=most_n, speed=step.speed).model_dump()
    policy = policy.model_copy(update={"weights": "policy.onnx"})
    declared = policy.model_dump(mode="json", exclude_defaults=True)
    given = read_source(Path(PACK_FILE), bundle.files[PACK_FILE]).content
    pack = {"name": name} | {key: given[key] for key in (*_KEPT, *_KEPT_TOO) if key in given}
    pack["policies"] = {step.policy: declared}
    pack["procedure"] = [{"step": "run_controller", "with": {"policy": step.policy, **limits}}]
    own = {each: bundle.files[each] for each in bundle.pack.meshes()}
    own[PACK_FILE] = yaml.safe_dump(pack, sort_keys=False, default_flow_style=None).encode()
    own["policy.onnx"] = bundle.policies.models[step.policy]
    pack_hash, (source, libraries) = build(name, own).pack_hash, imported_by(_NODE)
    settings = {"format": 1, "profile": _robot_of(profile), "policy": declared, "limits": limits}
    files = {f"pack/{path}": content for path, content in own.items()}
    files |= {f"src/{path}": content for path, content in source.items()}
    texts = {
        "controller.json": json.dumps(settings, indent=1),
        "node.py": _SCRIPT,
        "README.md": _README.format(name=name, profile=profile.name, **limits),
        "requirements.txt": _requirements(libraries),
    }
    if os.path.lexists(out):
        raise InputError(f"{out}: it exists. Choose another --out.")
    with tempfile.TemporaryDirectory(dir=writable_folder(out.parent)) as scratch:
        write_tree(folder := Path(scratch, name), files | {k: v.encode() for k, v in texts.items()})
        folder.rename(out)
    return {"name": name, "folder": str(out), "pack": str(out / "pack"), "pack_hash": pack_hash}


def _only_step(bundle: Bundle, profile: Profile) -> RunPolicy:
    pack = bundle.pack
    first, *others = next(pack.extreme_plans()).procedure
    step = first.operation if isinstance(first, Named) else None
    if others or not isinstance(step, RunPolicy):
        raise InputError(f"{pack.name}: other steps need the twin. Leave only a run_policy in it.")
    if any(plan.learned[0][1] != step for plan in pack.extreme_plans()):
        raise InputError(f"{pack.name}: a controller has no parameters. Give run_policy numbers.")
    policy = pack.policies[step.policy]
    for why in (*misfits(pack, profile), *bundle.policies.misfits(profile)):
        raise InputError(f"{why}.")
    beyond = [
        each.name for each in (*policy.observation, *policy.action) if each.name not in CHANNELS
    ]
    for fine, cause in (
        (policy.weights, "its policy is served; put it in the pack, as ONNX"),
        (
            not beyond,
            f"{', '.join(beyond)} needs the twin or perception; use only {', '.join(CHANNELS)}",
        ),
        (not step.touching, "it cannot yield to what it is `touching`; run it with the twin"),
        (
            (pack.limits.max_load_n or _LEAST_N) >= _LEAST_N,
            f"it cannot keep to a max_load_n under {_LEAST_N} N; run it with the twin",
        ),
        (
            not (pack.limits.max_pull_n or pack.throughout or pack.preconditions),
            "it would not check `max_pull_n`, `throughout` or `preconditions`; remove them",
        ),
        (profile.maybe_wrist, f"{profile.name} has no `wrist` to limit the force; declare one"),
    ):
        if not fine:
            raise InputError(f"{pack.name} cannot be a controller: {cause}.")
    return step


def _robot_of(profile: Profile) -> dict[str, Any]:
    """The profile, less its files and all that stands in its cell."""
    values = profile.model_dump(
        mode="json", exclude_none=True, exclude={"maybe_calibration", "survey"}
    )
    needed = {name for name, field in Cell.model_fields.items() if field.is_required()}
    cell = {key: value for key, value in values["cell"].items() if key in {*needed, "confirmed"}}
    return values | {"model": profile.model.name, "cell": cell}


def _requirements(libraries: set[str]) -> str:
    """At the versions that a campaign here would try. ROS brings its own."""
    providers = packages_distributions()
    # That leaves out one which is a single compiled file, such as ruckig.
    alike = libraries & {each.name for each in distributions()}
    names = alike | {name for each in libraries for name in providers.get(each, ())}
    ours = {
        name
        for name in names
        if not re.match(r"ros|rcl|twinloop|\w+_(msgs|srvs|interfaces)$", name)
    }
    return "".join(f"{name}=={version(name)}\n" for name in sorted(ours))
