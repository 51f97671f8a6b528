"""`whoplays replay`: the worker's answers, with no broker."""

import click

from whoplays.files.settings import ReadSettings
from whoplays.settings import EngineSettings
from whoplays_tools.options import option, settings_options


@click.command("replay")
@click.argument("plays", nargs=-1, required=True)
@option("--model", required=True, help="The model folder, local or s3://.")
@option("--out", required=True, help="The file of assignments: .parquet, .csv, .tsv or .jsonl.")
@settings_options(EngineSettings, "engine")
@settings_options(ReadSettings, "reading")
def command(plays: tuple[str, ...], model: str, out: str, engine: EngineSettings, reading: ReadSettings) -> None:
    """Answer files of plays as a worker would, in time order."""
    from whoplays.assigner import Assigner
    from whoplays.files.plays import read_plays
    from whoplays.files.tables import check_output, write_table
    from whoplays.models import ModelFolder

    check_output(out)
    models = ModelFolder(model)
    assigner = Assigner(models.load(), engine, models.withdrawn())
    found = read_plays(plays, reading)
    click.echo(found.report(), err=True)
    kept = models.erased().without(found.plays)
    if len(kept) < len(found.plays):
        click.echo(f"Left out {len(found.plays) - len(kept):,} plays of erased accounts.", err=True)
    in_order = kept if kept["timestamp"].is_sorted() else kept.sort("timestamp", maintain_order=True)
    write_table(assigner.assign(in_order), out)
    click.echo(f"Wrote {len(kept):,} assignments to {out}.", err=True)
