"""`whoplays erase`: forget accounts."""

import click

from whoplays.errors import WhoplaysError
from whoplays_tools.options import option


@click.command("erase")
@click.argument("accounts", nargs=-1, required=True)
@option("--model", required=True, help="The model folder: a path, or s3://BUCKET/PREFIX.")
@option("--archive", help="An archive to clear besides those that trainers have used with this model folder.")
def command(accounts: tuple[str, ...], model: str, archive: str | None) -> None:
    """Forget all that ACCOUNTS have played. It cannot be undone.

    They leave the archive now, the workers' state and the changelog shortly, and every snapshot at the next train.
    """
    from whoplays.models import ModelFolder
    from whoplays.models.archive import Archive
    from whoplays.texts import Texts

    if not all(accounts):
        raise WhoplaysError("An account's id is empty. Nothing was erased.")
    models = ModelFolder(model)
    own, *others = (Archive(url) for url in (*models.archives(), *filter(None, [archive])))
    if own.contents.read().stamp is None and not others:
        models.require_current()  # a mistyped --model must not look like success
    models.erase(accounts)
    click.echo(f"Accounts entered in the ledger of {models.store.url}: {len(set(accounts)):,}.")

    for each in (own, *others):
        if each.contents.read().stamp:
            click.echo(f"Plays removed from {each.store.url}: {each.erase(models.erased()):,}.")
    if missing := [each.store.url for each in others if each.contents.read().stamp is None]:
        click.echo(f"No archive was found at {', '.join(missing)}. If it is on another machine, erase there too.")
    click.echo("Workers now drop their state, and the next `whoplays train` cuts them out of every kept snapshot.")

    if models.current():
        rows = models.load().accounts.lookup.rows(Texts.of(list(accounts)))
        if unknown := [account for account, row in zip(accounts, rows) if row < 0]:
            click.echo(f"Not in the current snapshot, so check the spelling: {', '.join(unknown[:10])}", err=True)
