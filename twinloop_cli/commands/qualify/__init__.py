"""`twinloop qualify`: campaigns, and what is made of them."""

import typer

from twinloop_cli.commands.qualify import results, running

app = typer.Typer(
    help="Turn held-out trials into a verdict and a certificate.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
for command in (
    *(running.start, running.resume, running.operate, results.status, results.report),
    *(results.export, results.certify, results.replay),
):
    app.command()(command)
app.command("list")(results.list_campaigns)
app.command("import")(results.import_csv)
