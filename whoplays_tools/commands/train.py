"""`whoplays train`: from plays to a published snapshot."""

import click

from batch_trainer.settings import TrainSettings
from whoplays.files.settings import ReadSettings
from whoplays_tools.options import option, settings_options


@click.command("train")
@click.argument("history", nargs=-1, required=True)
@option("--model", required=True, help="The model folder: a path, or s3://BUCKET/PREFIX.")
@option("--catalog", help="A table of items and their metadata.")
@option("--labels", help="Write each play's session and person to this file.")
@settings_options(TrainSettings, "settings")
@settings_options(ReadSettings, "reading")
def command(
    history: tuple[str, ...],
    model: str,
    catalog: str | None,
    labels: str | None,
    settings: TrainSettings,
    reading: ReadSettings,
) -> None:
    """Find the people in HISTORY and publish a snapshot."""
    from batch_trainer.pipeline import train
    from whoplays.files.catalog import read_catalog
    from whoplays.files.plays import read_plays
    from whoplays.files.tables import check_output, write_table
    from whoplays.models import ModelFolder

    if labels:
        check_output(labels)
    models, read = ModelFolder(model), read_plays(history, reading)
    click.echo(read.report(), err=True)
    items = read_catalog(catalog, reading) if catalog else read.catalog
    training = train(models.erased().without(read.plays), items, settings, models.load() if models.current() else None)
    if labels:
        write_table(training.labels, labels)
    models.publish(training.snapshot)
    click.echo(f"Published {training.snapshot.version}: {training.snapshot.manifest['summary']}")
