"""`whoplays evaluate`: how well it works on the user's own log."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from whoplays.errors import WhoplaysError
from whoplays.files.settings import ReadSettings
from whoplays_tools.evaluation import settings as choices
from whoplays_tools.evaluation.settings import EvaluateSettings, HouseholdSettings, SplittingSettings
from whoplays_tools.options import Decorator, option, settings_options

if TYPE_CHECKING:
    import polars as pl

    from whoplays_tools.evaluation.page import Report
    from whoplays_tools.evaluation.results import Results

PERSON_COLUMNS = ("person_id", "person")


@click.group("evaluate")
def command() -> None:
    """Measure accuracy on your own plays. No labels are needed."""


def _options(protocols: Sequence[str], methods: Sequence[str], kind: type[EvaluateSettings]) -> Decorator:
    decorators = [
        click.argument("plays", nargs=-1, required=True),
        option(
            "--out", required=True, type=click.Path(path_type=Path), help="The folder for results.csv and report.html."
        ),
        option("--catalog", help="A table of items and their metadata."),
        option("--protocol", multiple=True, type=click.Choice(protocols), help="Run only this one; may be repeated."),
        # WHOPLAYS_METHOD is train's, and would quietly drop the other methods here.
        option(
            "--method",
            multiple=True,
            type=click.Choice(methods),
            envvar="WHOPLAYS_EVALUATE_METHOD",
            help="Run only this one; may be repeated.",
        ),
        settings_options(kind, "settings"),
        settings_options(ReadSettings, "reading"),
    ]

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


@command.command()
@_options(choices.HOUSEHOLD_PROTOCOLS, choices.HOUSEHOLD_METHODS, HouseholdSettings)
@option(
    "--truth",
    default="auto",
    help="The column that names the person, or none to merge ids. auto: person_id, person or device_id, if there.",
)
def households(
    plays: tuple[str, ...],
    out: Path,
    catalog: str | None,
    protocol: tuple[str, ...],
    method: tuple[str, ...],
    truth: str,
    settings: HouseholdSettings,
    reading: ReadSettings,
) -> None:
    """Merge the ids of PLAYS into households, and score how well their people are told apart."""
    methods = settings.methods(method, choices.QUICK_HOUSEHOLD_METHODS, choices.HOUSEHOLD_METHODS)
    from whoplays_tools.evaluation.households.report import household_report
    from whoplays_tools.evaluation.households.run import evaluate_households, find_truth

    wanted = {"auto": PERSON_COLUMNS, "none": ()}.get(truth, (truth,))
    log, items = _read(plays, catalog, out, reading, wanted, optional=truth == "auto")
    column = find_truth(log, [*wanted, "device_id"]) if truth == "auto" else next(iter(wanted), None)
    if column:
        click.echo(f"Scoring against the column {column}. To merge ids instead, give --truth none.", err=True)
    protocols = [name for name in choices.HOUSEHOLD_PROTOCOLS if name in protocol or not protocol]
    evaluation = evaluate_households(log, items, column, protocols, methods, settings, _clock())
    _write(evaluation.results, household_report(evaluation), out, plays, settings)


@command.command()
@_options(choices.SPLITTING_PROTOCOLS, choices.SPLITTING_METHODS, SplittingSettings)
def splitting(
    plays: tuple[str, ...],
    out: Path,
    catalog: str | None,
    protocol: tuple[str, ...],
    method: tuple[str, ...],
    settings: SplittingSettings,
    reading: ReadSettings,
) -> None:
    """Join the streams of two ids of PLAYS, and score how well the join is found."""
    methods = settings.methods(method, choices.QUICK_SPLITTING_METHODS, choices.SPLITTING_METHODS)
    from whoplays_tools.evaluation.splitting.report import splitting_report
    from whoplays_tools.evaluation.splitting.run import evaluate_splitting

    log, items = _read(plays, catalog, out, reading)
    protocols = [name for name in choices.SPLITTING_PROTOCOLS if name in protocol or not protocol]
    evaluation = evaluate_splitting(log, items, protocols, methods, settings, _clock())
    _write(evaluation.results, splitting_report(evaluation), out, plays, settings)


def _read(
    plays: Sequence[str],
    catalog: str | None,
    out: Path,
    reading: ReadSettings,
    columns: Sequence[str] = (),
    optional: bool = False,
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """The plays and the catalog. If the `columns` are `optional`, the first that the files have comes along."""
    from whoplays.files.catalog import read_catalog
    from whoplays.files.plays import read_plays
    from whoplays.files.tables import check_output

    check_output(out / "results.csv")
    read = None
    for column in columns if optional else ():
        with suppress(WhoplaysError):  # any fault but the missing column comes up again below
            read = read or read_plays(plays, reading, [column])
    read = read or read_plays(plays, reading, () if optional else columns)
    click.echo(read.report(), err=True)
    if read.plays.is_empty():
        raise WhoplaysError(f"There are no plays to evaluate in {', '.join(plays)}.")
    return read.plays, read_catalog(catalog, reading) if catalog else read.catalog


def _clock() -> Callable[[str], None]:
    began = time.monotonic()
    return lambda line: click.echo(f"{time.monotonic() - began:5.0f} s  {line}", err=True)


def _write(results: Results, report: Report, out: Path, plays: Sequence[str], settings: EvaluateSettings) -> None:
    out, names = out.expanduser(), [Path(name).name for name in plays]
    results.write(out)
    report.write(out / "report.html", ", ".join(names[:3]) + " and others" * (len(names) > 3), settings.seeds)
    click.echo("\n  ".join([*report.verdict, *report.notes]))
    click.echo(f"Wrote {out / 'results.csv'} and {out / 'report.html'}.")
