"""What every format offers: named columns, read a block of rows at a time."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Protocol

import polars as pl

from whoplays.errors import WhoplaysError

LINE, CAUSE = "(line)", "(cause)"
NOT_DECODED = "is not in the expected encoding; give --encoding, such as cp1252 or utf-16"
UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_BLOCK_ROWS = 1 << 20


class Table(Protocol):
    columns: list[str]

    def read(self, names: Collection[str] | None, flat: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """Blocks with those of the columns `names` that exist (None: all), LINE, and a CAUSE on each broken row.

        A format that loses its values' types in reading breaks a row with a list or the like in a `flat` column.
        """


class Frame:
    """A data frame or a Parquet file as a `Table`. A row's number serves as its line."""

    def __init__(self, frame: pl.LazyFrame) -> None:
        self._frame, self.columns = frame, frame.collect_schema().names()

    def read(self, names: Collection[str] | None, flat: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        wanted = self._frame.select(
            pl.selectors.by_name(*(self.columns if names is None else names), require_all=False)
        )
        rows = wanted.collect()
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = rows.slice(start, _BLOCK_ROWS)
            yield numbered(block, pl.int_range(len(block)) + start + 1)


def plain(name: str) -> str:
    """`Account ID`, `accountId` and `account_id` are one name."""
    return re.sub(r"[\s_\-\ufeff]", "", name).casefold()


def find_column(columns: Collection[str], *names: str) -> str | None:
    """The column that has the first of `names`, in any case."""
    for name in names:
        matches = [column for column in columns if column == name] or [c for c in columns if plain(c) == plain(name)]
        if len(matches) > 1:
            raise WhoplaysError(f"the columns {' and '.join(map(repr, matches))} could both be {name}. Rename one.")
        if matches:
            return matches[0]
    return None


def listed(columns: Collection[str]) -> str:
    return ", ".join(repr(column[:40]) for column in list(columns)[:20]) + (", ..." if len(columns) > 20 else "")


def numbered(block: pl.DataFrame, lines: pl.Series | pl.Expr) -> pl.DataFrame:
    """A block of sound rows."""
    return block.with_columns(lines.cast(pl.Int64).alias(LINE), pl.lit(None, pl.String).alias(CAUSE))


def with_broken(block: pl.DataFrame, causes: dict[int, str]) -> pl.DataFrame:
    """The block, with an empty row for each line that could not be read."""
    broken = pl.DataFrame({LINE: list(causes), CAUSE: list(causes.values())}, {LINE: pl.Int64, CAUSE: pl.String})
    return pl.concat([block, broken], how="diagonal").sort(LINE)


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text. A whole number is its digits, even where a gap in its column made it a float."""
    if column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False).cast(pl.String)
        return whole.zip_with((column == column.floor()) & whole.is_not_null(), column.cast(pl.String))
    if column.dtype == pl.Binary and (column.bin.size() == 16).all():
        with suppress(pl.exceptions.PolarsError):
            return column.cast(pl.String)
        return column.bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")  # UUIDs
    if column.dtype.is_nested():
        wrapped = column.to_frame("v").select(pl.struct("v").struct.json_encode()).to_series()
        return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None).alias(column.name)
    return column.dt.to_string() if column.dtype == pl.Duration else column.cast(pl.String)
