"""`whoplays rollback`: serve from an earlier snapshot."""

import click

from whoplays_tools.durations import Duration
from whoplays_tools.options import option


@click.command("rollback")
@click.argument("version", required=False)
@option("--model", required=True, help="The model folder: a path, or s3://BUCKET/PREFIX.")
@option("--hold", type=Duration(may_be_zero=True), default="1d", help="`train --every` publishes nothing for so long.")
@option("--list", "listing", is_flag=True, help="Only show the kept snapshots, oldest first.")
def command(version: str | None, model: str, hold: float, listing: bool) -> None:
    """Go back to the snapshot before the current one, or to VERSION."""
    from datetime import UTC, datetime

    from whoplays.models import ModelFolder

    models = ModelFolder(model)
    former = models.require_current()
    if listing:
        for entry in models.index.read().content.kept:
            click.echo(entry.version + "  current" * (entry.version == former) + "  rolled back" * entry.rolled_back)
        return
    click.echo(f"Snapshot {models.roll_back(version, hold)} is current, in place of {former}.")
    if hold:
        until = datetime.fromtimestamp(models.index.read().content.held_until, UTC)
        click.echo(f"Scheduled trainers wait until {until:%Y-%m-%d %H:%M} UTC, or until a `train` without --every.")
