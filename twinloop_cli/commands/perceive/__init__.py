"""`twinloop perceive`: the nodes' perception, on files and recordings."""

import typer

app = typer.Typer(
    help="Run perception on files and recordings.", no_args_is_help=True, rich_markup_mode=None
)
