"""Reads plays from files, and accounts for every row that is not one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import polars as pl

from whoplays.errors import WhoplaysError
from whoplays.fields import PLAY_FIELDS, parse_fields
from whoplays.files.formats import open_table
from whoplays.files.layouts import OTHER_NAMES, find_layout, history_files
from whoplays.files.metadata import split_lists
from whoplays.files.rows import REJECT_SCHEMA, WRITTEN, Checked, check_rows, one_row_each
from whoplays.files.settings import ReadSettings
from whoplays.files.sources import Source, find_sources
from whoplays.files.table import CAUSE, LINE, Frame, Table
from whoplays.files.times import ORDERS, readings, refuse_disguised_dates, settle_order
from whoplays.plays import PLAY_SCHEMA

_SHOWN = 10


@dataclass(frozen=True)
class PlayFile:
    """The plays of some files, in the files' order."""

    plays: pl.DataFrame
    catalog: pl.DataFrame | None
    rejects: pl.DataFrame
    files: Sequence[str] = ()
    passed_over: Sequence[str] = ()

    def report(self) -> str:
        """What was read and what was not, for a person."""
        lines = [f"Read {_counted(len(self.plays), 'play')} from {_counted(len(self.files), 'file')}."]
        if self.passed_over:
            names = ", ".join(PurePosixPath(name).name for name in self.passed_over[:_SHOWN])
            more = ", ..." if len(self.passed_over) > _SHOWN else "."
            lines.append(f"Passed over {_counted(len(self.passed_over), 'other file')}: {names}{more}")
        if len(self.rejects):
            lines.append(f"Rejected {_counted(len(self.rejects), 'row')}:")
            lines += [f"  {file}, line {line}: {cause}" for file, line, cause in self.rejects.head(_SHOWN).rows()]
        if len(self.rejects) > _SHOWN:
            kinds = self.rejects["cause"].slice(_SHOWN).str.replace(r'(?s) ".*"| \(.*\)', "").value_counts(sort=True)
            lines += [f"  and {count:,} more: {cause}" for cause, count in kinds.head(_SHOWN).rows()]
        return "\n".join(lines)


def read_plays(
    sources: Sequence[str | Path] | str | Path, settings: ReadSettings | None = None, keep: Sequence[str] = ()
) -> PlayFile:
    """The plays in files, folders, globs and archives. The columns `keep` come along, as text."""
    files: dict[str, Source] = {}
    others: dict[str, Source] = {}
    for given in [sources] if isinstance(sources, str | Path) else sources:
        found = find_sources(given)
        others |= {_identity(source): source for source in found}
        files |= {_identity(source): source for source in history_files(found)}

    one_folder = len({PurePosixPath(name).parent for name in files}) == 1
    parts = []
    for source in files.values():
        account = "spotify" if one_folder else str(PurePosixPath(source.name).parent)
        parts += _read_file(source, settings or ReadSettings(), keep, account)
    passed_over = [source.name for name, source in others.items() if name not in files]
    return _gather(parts, keep, [source.name for source in files.values()], passed_over)


def plays_of_frame(frame: pl.DataFrame, settings: ReadSettings | None = None, keep: Sequence[str] = ()) -> PlayFile:
    """The plays in a data frame, under the same rules as those in a file."""
    return _gather(
        _read_table(Frame(frame.lazy()), "the frame", settings or ReadSettings(), keep, "spotify"), keep, [], []
    )


def _identity(source: Source) -> str:
    """The same however a file was reached, so that a file named twice is read once."""
    return source.name if "://" in source.name else Path(source.name).resolve().as_posix()


def _read_file(source: Source, settings: ReadSettings, keep: Collection[str], account: str) -> list[Checked]:
    mapping = parse_fields(settings.fields)
    expected = [*PLAY_FIELDS, *mapping.values(), *(name for names in OTHER_NAMES.values() for name in names)]
    with open_table(source, settings.encoding, expected) as table:
        return [] if table is None else _read_table(table, source.name, settings, keep, account)


def _read_table(table: Table, name: str, settings: ReadSettings, keep: Collection[str], account: str) -> list[Checked]:
    layout = find_layout(table.columns, parse_fields(settings.fields), keep, account)
    settings = replace(settings, timezone=layout.timezone or settings.timezone)
    parts: list[Checked | pl.DataFrame] = []
    doubts = []
    names = dict.fromkeys(column for columns in layout.columns.values() for column in columns)
    flat = [
        columns[0] for field, columns in layout.columns.items() if field in PLAY_FIELDS and field not in layout.inside
    ]
    for block in table.read(names, flat):
        fields = layout.fields_of(block)
        if not parts and not settings.time_format:
            refuse_disguised_dates(fields["timestamp"], block[LINE])
        rows = fields.rename({"timestamp": WRITTEN}).hstack(block.select(LINE, CAUSE))
        rows = rows.hstack(readings(rows[WRITTEN], settings))
        doubtful = rows.filter(pl.col("dmy").ne_missing(pl.col("mdy")) | pl.col("dmy").ne_missing(pl.col("ymd")))
        if len(doubtful):  # the order of day and month is known only at the file's end
            doubts.append(doubtful.select(LINE, WRITTEN, *ORDERS))
        parts.append(rows if len(doubtful) else check_rows(rows, "dmy", name, keep))
    order = settle_order(pl.concat(doubts), WRITTEN, settings) if doubts else "dmy"
    return [part if isinstance(part, Checked) else check_rows(part, order, name, keep) for part in parts]


def _gather(parts: list[Checked], keep: Collection[str], files: list[str], passed_over: list[str]) -> PlayFile:
    empty = pl.DataFrame(schema=dict(PLAY_SCHEMA) | {name: pl.String() for name in keep if name not in PLAY_SCHEMA})
    catalogs = [part.catalog for part in parts if part.catalog is not None]
    result = PlayFile(
        pl.concat([empty, *(part.plays for part in parts)]),
        split_lists(one_row_each(pl.concat(catalogs, how="diagonal"))) if catalogs else None,
        pl.concat([REJECT_SCHEMA.to_frame(), *(part.rejects for part in parts)]),
        files,
        passed_over,
    )
    if result.plays.is_empty() and len(result.rejects):
        raise WhoplaysError(f"No row is a play. {result.report()}")
    return result


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
