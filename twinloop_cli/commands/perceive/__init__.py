"""`twinloop perceive`: the nodes' perception, on files and recordings."""

from twinloop_cli.answers import Commands
from twinloop_cli.commands.perceive import objects, part, rope, slip, trace

app = Commands("Run perception on files and recordings.")
for command in (
    rope.rope,
    rope.bag,
    trace.trace,
    slip.slip,
    part.part,
    objects.box,
    objects.marker,
):
    app.command()(command)
