"""`twinloop policy`: for policies that are trained, or run, elsewhere."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from twinloop_cli.answers import Answer, Commands
from twinloop_cli.arguments import ProfileName, Skill, chosen_skill
from twinloop_cli.commands.demos import Bags
from twinloop_io.output import note
from twinloop_runtime.processes import stop_requests
from twinloop_runtime.table import DEFAULT_PROFILE
from twinloop_types.errors import CellError, InputError

app = Commands("Export data for training, serve a checkpoint, or export a controller.")
NewFolder = Annotated[Path, typer.Option(metavar="FOLDER", help="A new folder.")]


@app.command()
def dataset(
    bags: Bags,
    out: NewFolder,
    prompt: Annotated[str, typer.Option(help="The task, in words.")] = "",
    like: Annotated[
        str | None, typer.Option(metavar="SKILL", help="Take the channels of this pack's policy.")
    ] = None,
    rate: Annotated[int, typer.Option(min=1, max=250, metavar="HZ", help="Without --like.")] = 15,
    size: Annotated[
        str, typer.Option(metavar="WxH", help="Of images, without --like.")
    ] = "320x240",
    profile: ProfileName = DEFAULT_PROFILE,
    failures: Annotated[bool, typer.Option("--failures", help="Keep runs that failed.")] = False,
    pauses: Annotated[
        bool, typer.Option("--pauses", help="Keep frames of standing still.")
    ] = False,
) -> Answer:
    """Write recordings as a LeRobot v3 data set. A campaign's trials are refused."""
    from hardware_profiles.loading import load_profile
    from qualification.ledger.chain import Ledger
    from skill_executor.packs.library import load_pack
    from skill_executor.policies.defaults import default_policy
    from skill_executor.policies.schema import MAX_SIDE_PX

    try:
        from twinloop_learning.datasets.exporting import FOR_PACK, export_dataset
    except ModuleNotFoundError as error:
        raise InputError(f"This needs {error.name}. Install the `learn` extra.") from error

    sides = [*map(int, size.split("x"))] if re.fullmatch(r"[0-9]{1,4}x[0-9]{1,4}", size) else [0, 0]
    if not all(8 <= side <= MAX_SIDE_PX for side in sides):
        raise InputError(f"--size is {size!r:.40}. Write it as 320x240, from 8 to {MAX_SIDE_PX}.")
    loaded = load_profile(profile)
    policy = default_policy(loaded, rate, (sides[0], sides[1]))
    if like:
        if len(policies := load_pack(chosen_skill(like)).policies) != 1:
            raise InputError(f"{like} has {len(policies)} policies. Give a pack that has one.")
        (policy,) = policies.values()
    if not (prompt := prompt or policy.prompt or ""):
        raise InputError("Say what the recordings show, with --prompt.")
    policy = policy.model_copy(update={"prompt": prompt})
    made = export_dataset(
        bags, out, policy, loaded, Ledger(), note, failures=failures, pauses=pauses
    )
    text = f"Wrote {made['episodes']} episodes, of {made['frames']} frames in all, to {out}."
    return Answer(
        made, f"{text}\n{out / FOR_PACK} has the lines for a pack that runs what it teaches."
    )


@app.command()
def serve(
    checkpoint: Annotated[Path, typer.Argument(help="A LeRobot checkpoint's folder.")],
    python: Annotated[
        str, typer.Option(metavar="FILE", help="Of the environment that has LeRobot.")
    ] = sys.executable,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="Anyone who can reach it can use it.")] = "127.0.0.1",
    device: Annotated[str, typer.Option(help="torch's, such as cuda.")] = "cpu",
) -> Answer:
    """Serve a LeRobot checkpoint by openpi's protocol, until SIGINT or SIGTERM."""
    from twinloop_learning.lerobot_policy import running
    from twinloop_learning.serving import served

    with (
        running(checkpoint, python, device) as policy,
        stop_requests() as stop,
        served(lambda: policy, policy.about, host, port) as address,
    ):
        note(f"Serving {policy.about['type']} at {address}. It takes {policy.about['inputs']}.")
        while not stop.wait(0.2):
            if not policy.alive:
                raise CellError("LeRobot's process has ended. Serve it again.")
    return Answer({"address": address, **policy.about}, "Stopped.")


@app.command()
def export(skill: Skill, out: NewFolder, profile: ProfileName = DEFAULT_PROFILE) -> Answer:
    """Write a learned pack as ONNX with a small ROS node, which needs no simulator."""
    from hardware_profiles.loading import load_profile
    from skill_executor.packs.library import open_bundle
    from twinloop_learning.controller_export import export_controller

    made = export_controller(open_bundle(chosen_skill(skill)), load_profile(profile), out)
    text = f"Wrote {out}. It rehearses nothing, and has none of the twin's evidence."
    return Answer(made, f"{text}\nTry it with `twinloop trials {made['pack']}`.")
