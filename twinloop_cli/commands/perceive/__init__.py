"""`twinloop perceive`: the nodes' perception, on files and recordings."""

import typer

from twinloop_cli.commands.perceive import objects, rope, slip, trace

app = typer.Typer(
    help="Run perception on files and recordings.", no_args_is_help=True, rich_markup_mode=None
)
for command in (rope.rope, rope.bag, trace.trace, slip.slip, objects.box, objects.marker):
    app.command()(command)
