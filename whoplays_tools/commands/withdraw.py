"""`whoplays withdraw`: take items out of recommendations."""

import click

from whoplays_tools.options import option


@click.command("withdraw")
@click.argument("items", nargs=-1)
@option("--model", required=True, help="The model folder: a path, or s3://BUCKET/PREFIX.")
@option("--undo", is_flag=True, help="Let ITEMS be recommended again.")
@option("--list", "listing", is_flag=True, help="Print the withdrawn items.")
def command(items: tuple[str, ...], model: str, undo: bool, listing: bool) -> None:
    """Stop recommending ITEMS, at once and under every snapshot."""
    from whoplays.models import ModelFolder
    from whoplays.texts import Texts

    if bool(items) == listing:
        raise click.UsageError("Give either ITEMS or --list.")
    models = ModelFolder(model)
    models.require_current()
    before = models.withdrawn()
    if listing:
        click.echo("".join(f"{item}\n" for item in before), nl=False)
        return
    models.withdraw(items, undo)
    click.echo(f"Items withdrawn: {len(models.withdrawn()):,}, from {len(before):,}.")
    if undo:
        doubt, doubtful = "Were not withdrawn", sorted(set(items) - set(before))
    else:
        rows = models.load().items.lookup.rows(Texts.of(list(items)))
        doubt, doubtful = "Not in the current snapshot", [item for item, row in zip(items, rows) if row < 0]
    if doubtful:
        click.echo(f"{doubt}, so check the spelling: {', '.join(doubtful[:10])}", err=True)
