"""`twinloop calibrate`: fit what a profile or a model says to measurements."""

import typer

from twinloop_cli.commands.calibrate import actuator, contact, hand_eye, rope

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@app.callback()
def calibrate() -> None:
    """Fit a profile or a model to measurements."""


app.command("hand-eye")(hand_eye.hand_eye)
app.command()(contact.contact)
app.command()(actuator.actuator)
app.command()(rope.rope)
