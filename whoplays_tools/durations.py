"""Lengths of time on the command line."""

import re
from typing import Any

import click

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class Duration(click.ParamType):
    """Such as 90s, 15m, 1h30m or 7d, given to the command as seconds."""

    name = "duration"

    def __init__(self, may_be_zero: bool = False) -> None:
        self._may_be_zero = may_be_zero

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        term = r"(\d{1,5}(?:\.\d+)?)([smhdw])"
        if not re.fullmatch(f"({term}){{1,5}}|0", value):
            self.fail(f"{value!r} is not a number and a unit, such as 90s, 15m, 1h or 7d.", param, ctx)
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(term, value))
        if not seconds and not self._may_be_zero:
            self.fail("it must be more than zero.", param, ctx)
        return seconds
