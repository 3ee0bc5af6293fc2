"""The `twinloop` command. Exit status: 0 done, 1 the answer is no, 2 input refused."""

import io
import json
import sys

import typer

from twinloop_cli.answers import Commands
from twinloop_cli.commands import (
    backend,
    calibrate,
    console,
    demo,
    demos,
    doctor,
    ledger,
    margins,
    operate,
    pack,
    perceive,
    plan,
    policy,
    predict,
    profile,
    qualify,
    replay,
    start,
    stats,
    surrogate,
    survey,
    sweep,
    train,
    trials,
    up,
)
from twinloop_io.output import explain_error, note
from twinloop_io.process import prepare_libraries

app = Commands("Run robot skills through a MuJoCo twin, and judge them in seeded trials.")
for command in (
    demo.demo,
    start.new,
    start.scene,
    up.up,
    up.plant,
    console.console,
    plan.plan,
    operate.move,
    operate.run,
    operate.declare,
    operate.stop,
    operate.resume,
    operate.zero,
    operate.status,
    doctor.doctor,
    survey.survey,
    trials.trials,
    trials.compare,
    sweep.sweep,
    margins.margins,
    train.train,
    predict.predict,
    replay.replay,
):
    app.command()(command)
profile.app.command()(operate.use)
app.add_typer(profile.app, name="profile")
app.add_typer(pack.app, name="pack")
app.add_typer(qualify.app, name="qualify")
app.add_typer(ledger.app, name="ledger")
app.add_typer(perceive.app, name="perceive")
app.add_typer(calibrate.app, name="calibrate")
app.add_typer(surrogate.app, name="surrogate")
app.add_typer(policy.app, name="policy")
app.add_typer(demos.app, name="demos")
app.add_typer(backend.app, name="backend")
app.add_typer(stats.app, name="stats")


def main() -> int:
    prepare_libraries()
    if isinstance(sys.stdout, io.TextIOWrapper):  # An ASCII terminal has no degree sign.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = app(prog_name="twinloop", standalone_mode=False) or 0
        return _fail("Interrupted.", status) if status == 130 else int(status)
    except typer.TyperException as error:
        return _fail(error.format_message(), 2)
    except (KeyboardInterrupt, typer.Abort):
        return _fail("Interrupted.", 130)
    except BrokenPipeError:
        return 1
    except Exception as error:
        return _fail(*explain_error(error))


def _fail(message: str, status: int) -> int:
    note(message)
    if "--json" in sys.argv:
        print(json.dumps({"error": message}))
    return status


if __name__ == "__main__":
    sys.exit(main())
