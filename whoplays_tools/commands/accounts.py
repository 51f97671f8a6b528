"""`whoplays accounts`: how many people each account has."""

import click

from whoplays_tools.options import option


@click.command("accounts")
@option("--model", required=True, help="The model folder, local or s3://.")
@option("--out", required=True, help="The file to write: .parquet, .csv, .tsv or .jsonl.")
@option("--by-person", is_flag=True, help="A row for each person, not for each account.")
def command(model: str, out: str, by_person: bool) -> None:
    """List each account's people and the probability that it is shared."""
    import polars as pl

    from whoplays.files.tables import check_output, write_table
    from whoplays.models import ModelFolder
    from whoplays.reports import NOT_ENOUGH_DATA, SHARED, accounts_table, erased_accounts, people_table

    check_output(out)
    models = ModelFolder(model)
    snapshot = models.load()
    accounts = accounts_table(snapshot).filter(~erased_accounts(snapshot, models.erased()))
    people = people_table(snapshot).join(accounts.drop_nulls("people"), "account_id", how="semi", maintain_order="left")
    if not by_person:
        people = people.group_by("account_id").agg(persons=pl.struct("person_id", "share", "top"))
    write_table(accounts.join(people, "account_id", how="left", maintain_order="left_right"), out)
    shared, thin = ((accounts["verdict"] == verdict).sum() for verdict in (SHARED, NOT_ENOUGH_DATA))
    click.echo(
        f"Wrote {len(accounts):,} accounts to {out}: {shared:,} look shared, and {thin:,} have not enough data.\n"
        "A count of people is an estimate from taste, and no proof against a customer.",
        err=True,
    )
