"""Command-line options, each of which can also be set by a WHOPLAYS_* variable."""

import functools
from collections.abc import Callable
from dataclasses import fields
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import click

from whoplays.settings import Settings

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def option(flag: str, *names: str, **attributes: Any) -> Decorator:
    """`click.option`, where `--some-name` is also read from WHOPLAYS_SOME_NAME."""
    variable = "WHOPLAYS_" + flag.split("/")[0].removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, **{"envvar": variable, "show_default": True, **attributes})


def settings_options(kind: type[Settings], argument: str) -> Decorator:
    """An option for each field of `kind`. The command receives them together, as `argument`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gathered(**given: Any) -> Any:
            settings = kind(**{spec.name: given.pop(spec.name) for spec in fields(kind)})
            return command(**given, **{argument: settings})

        for spec in reversed(fields(kind)):
            name = spec.name.replace("_", "-")
            flag = f"--{name}/--no-{name}" if spec.type is bool and spec.default else f"--{name}"
            shape = {"is_flag": True} if spec.type is bool else {"type": _click_type(spec.type)}
            option(flag, default=spec.default, help=spec.metadata["help"], **shape)(gathered)
        return gathered

    return decorate


def _click_type(annotation: Any) -> Any:
    if get_origin(annotation) is Literal:
        return click.Choice(get_args(annotation))
    return next((kind for kind in get_args(annotation) if kind is not NoneType), annotation)
