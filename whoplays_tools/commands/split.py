"""`whoplays split`: sessions for a stored log that has neither ids nor times."""

import click

from whoplays.errors import WhoplaysError
from whoplays.fields import parse_fields
from whoplays.files.settings import ReadSettings
from whoplays_tools.options import option, settings_options


@click.command("split")
@click.argument("log")
@option("--out", required=True, help="Write the log here, with session_id and split.")
@option("--history", multiple=True, help="Plays with account ids, to learn from.  [default: the log itself]")
@option("--catalog", help="A table of items and their metadata.")
@option("--stream", help="A column, such as a terminal, whose values are separate streams.  [default: one stream]")
@option("--once", is_flag=True, help="Each stream is known to change hands exactly once.")
@option(
    "--false-cuts",
    default=0.05,
    type=click.FloatRange(0, 1),
    help="With --history: the share of one person's runs of 24 plays that may be cut. More finds more changes.",
)
@settings_options(ReadSettings, "reading")
def command(
    log: str,
    out: str,
    history: tuple[str, ...],
    catalog: str | None,
    stream: str | None,
    once: bool,
    false_cuts: float,
    reading: ReadSettings,
) -> None:
    """Cut a log with no ids or times where the person changes.

    LOG is a table with an item_id column, in the order played.
    """
    from whoplays.files.catalog import read_catalog
    from whoplays.files.layouts import OTHER_NAMES
    from whoplays.files.plays import read_plays
    from whoplays.files.table import find_column, listed
    from whoplays.files.tables import check_output, read_table, write_table
    from whoplays_tools.stored_logs import split_log

    check_output(out)
    rows, named = read_table(log, reading, [stream] if stream else []), parse_fields(reading.fields).get("item_id")
    item = find_column(rows.columns, *([named] if named else ["item_id", *OTHER_NAMES["item_id"]]))
    if item is None:
        raise WhoplaysError(
            f"{log}: there is no column {named or 'item_id'!r}, only {listed(rows.columns) or 'an empty file'}. "
            "Name the right one with --fields item_id=NAME."
        )
    items, plays = read_catalog(catalog, reading) if catalog else None, None
    if history:
        read = read_plays(history, reading)
        click.echo(read.report(), err=True)
        items, plays = read.catalog if items is None else items, read.plays
        if plays.is_empty():
            raise WhoplaysError(f"--history has no plays: {', '.join(history)}.")
    streams = rows[stream] if stream else None
    sessions = split_log(rows[item].str.strip_chars(), streams, plays, items, once=once, false_cuts=false_cuts)
    rows = rows.rename({name: f"logged_{name}" for name in sessions.columns if name in rows})
    write_table(rows.hstack(sessions), out)
    cuts = (sessions["split"] == "handover").sum()
    click.echo(f"Found {cuts:,} changes of person in {len(rows):,} plays. Wrote {out}.")
