"""`twinloop qualify`: campaigns, and what is made of them."""

from twinloop_cli.answers import Commands
from twinloop_cli.commands.qualify import results, running

app = Commands("Turn held-out trials into a verdict and a certificate.")
for command in (
    *(
        running.start,
        running.compare,
        running.resume,
        running.operate,
        results.status,
        results.report,
    ),
    *(results.export, results.certify, results.replay),
):
    app.command()(command)
app.command("list")(results.list_campaigns)
app.command("import")(results.import_csv)
