"""`whoplays erase`: forget accounts."""

import click

from whoplays_tools.options import option


@click.command("erase")
@click.argument("accounts", nargs=-1, required=True)
@option("--model", required=True, help="The model folder: a path, or s3://BUCKET/PREFIX.")
def command(accounts: tuple[str, ...], model: str) -> None:
    """Forget everything that ACCOUNTS have played so far."""
    from whoplays.models import ModelFolder

    models = ModelFolder(model)
    models.require_current()
    models.erase(accounts)
