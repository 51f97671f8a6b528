"""The `whoplays` command. Each module of `whoplays_tools.commands` defines one `command`, named after it."""

import importlib
import os
import pkgutil
import sys
from typing import Any

import click

from whoplays.errors import WhoplaysError
from whoplays_tools import commands


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{commands.__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone
        except (WhoplaysError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="whoplays")
def main() -> None:
    """Tells who is listening on a shared streaming account. Start with `whoplays demo`.

    Every option can also be set by a variable: --broker by WHOPLAYS_BROKER, and so on.
    """
    # Without this, polars keeps the memory that it has freed for as long as numpy does the work.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "background_thread:true" if sys.platform == "linux" else "")
