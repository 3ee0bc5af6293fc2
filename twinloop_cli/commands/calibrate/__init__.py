"""`twinloop calibrate`: fit what a profile or a model says to measurements."""

from twinloop_cli.answers import Commands
from twinloop_cli.commands.calibrate import actuator, contact, hand_eye, rope

app = Commands("Fit a profile or a model to measurements.")


app.command("hand-eye")(hand_eye.hand_eye)
app.command()(contact.contact)
app.command()(actuator.actuator)
app.command()(rope.rope)
