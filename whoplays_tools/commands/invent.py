"""`whoplays invent`: sample files on which to try the other commands."""

from pathlib import Path

import click

from whoplays_tools.options import option


@click.command("invent")
@option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="The folder to write in.")
@option("--accounts", type=click.IntRange(1, 100_000), default=24, help="Homes of one to four people.")
@option("--seed", type=click.IntRange(0), default=0)
def command(out: Path, accounts: int, seed: int) -> None:
    """Write an invented history.parquet, plays.parquet (what follows it) and catalog.parquet."""
    from whoplays.errors import WhoplaysError
    from whoplays.files.tables import write_table
    from whoplays_tools.invented import invent

    paths = [out / f"{name}.parquet" for name in ("history", "plays", "catalog")]
    for path in filter(Path.exists, paths):
        raise WhoplaysError(f"{path} exists already. Give --out a folder without it.")
    homes = invent(accounts, seed, sessions=80)
    for table, path in zip((homes.history, homes.live, homes.catalog), paths):
        write_table(table, path)
        click.echo(f"Wrote {len(table):,} rows to {path}.", err=True)
