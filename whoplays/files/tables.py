"""Reads any small table as text, and writes results in the format that their suffix names."""

import gzip
import os
import re
import secrets
from collections.abc import Callable, Collection
from pathlib import Path
from typing import IO, Any

import polars as pl

from whoplays.errors import WhoplaysError
from whoplays.files.delimited import FORMULA
from whoplays.files.formats import open_table
from whoplays.files.settings import ReadSettings
from whoplays.files.sources import find_sources
from whoplays.files.table import CAUSE, LINE, as_text, find_column, listed

OUTPUT_SUFFIXES = (".parquet", ".csv", ".tsv", ".jsonl", ".ndjson")
_COLUMN_PATTERN = re.compile(r"\*|\^.*\$", re.DOTALL)  # to Polars, such a name selects other columns


def read_table(source: str | Path, settings: ReadSettings | None = None, columns: Collection[str] = ()) -> pl.DataFrame:
    """Every column, as text. The `columns` must be there, in any case, and come back under the names given."""

    def as_texts(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.drop(LINE)
        for name in columns:
            if (column := find_column(rows.columns, name)) is None:
                raise WhoplaysError(f"there is no column {name!r}, only {listed(rows.columns)}.")
            rows = rows.rename({column: name})
        return rows.with_columns(map(as_text, rows))

    parts = read_whole(source, settings or ReadSettings(), columns, as_texts)
    return pl.concat(parts, how="diagonal") if parts else pl.DataFrame(schema=dict.fromkeys(columns, pl.String))


def read_whole(
    source: str | Path,
    settings: ReadSettings,
    expected: Collection[str],
    convert: Callable[[pl.DataFrame], pl.DataFrame],
) -> list[pl.DataFrame]:
    """`convert` of each file's rows, which carry their LINE. A broken row stops the reading."""
    parts = []
    for file in find_sources(source):
        if not file.is_table:
            continue
        with open_table(file, settings.encoding, expected) as table:
            if table and (patterns := [name for name in table.columns if _COLUMN_PATTERN.fullmatch(name)]):
                raise WhoplaysError(f"the column name {patterns[0]!r} would be taken for a pattern. Rename it.")
            if blocks := list(table.read(None)) if table else []:
                rows = pl.concat(blocks, how="diagonal")
                if len(broken := rows.drop_nulls(CAUSE)):
                    others = f" {len(broken) - 1:,} later rows are broken too." if len(broken) > 1 else ""
                    raise WhoplaysError(f"line {broken[LINE][0]} {broken[CAUSE][0]}.{others}")
                parts.append(convert(rows.drop(CAUSE)))
    return parts


def check_output(path: str | Path) -> None:
    """Refuse now what `write_table` would refuse after the work is done."""
    path = Path(path).expanduser()
    if _format(path) not in OUTPUT_SUFFIXES:
        raise WhoplaysError(f"Cannot tell a format from the name {path}. End it in {', '.join(OUTPUT_SUFFIXES)}.")
    if path.is_dir():
        raise WhoplaysError(f"{path} is a folder. Name a file.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise WhoplaysError(f"Cannot write {path}: {folder} is not a folder that you may write in.")


def write_table(frame: pl.DataFrame, path: str | Path) -> None:
    """Write all of the file or none of it. Add .gz to the name to compress it."""
    check_output(path)
    path = Path(path).expanduser()
    suffix, opener = _format(path), gzip.open if path.suffix.lower() == ".gz" else open
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        file: Any
        with opener(unfinished, "wb") as file:
            if suffix == ".parquet":
                frame.write_parquet(file, compression_level=1)
            elif suffix in (".csv", ".tsv"):
                write_csv(frame, file, "," if suffix == ".csv" else "\t")
            else:
                _with_iso_times(frame).write_ndjson(file)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_csv(frame: pl.DataFrame, file: IO[bytes], separator: str = ",", header: bool = True) -> None:
    """Lists become JSON, and text that a spreadsheet would run as a formula gets an apostrophe in front."""
    textual = (pl.String, pl.Categorical, pl.Enum)
    frame = frame.with_columns(
        _defused(as_text(column)) for column in frame if column.dtype in textual or column.dtype.is_nested()
    )
    frame.columns = _defused(pl.Series(frame.columns, dtype=pl.String)).to_list()
    # A spreadsheet set to another separator would cut an unquoted cell there, and might run what follows.
    cuttable = frame.select(pl.col(pl.String).str.contains(rf"[;,\t]{FORMULA}").any())
    quoting: Any = "non_numeric" if any(column.item() for column in cuttable) else "necessary"
    _with_iso_times(frame).write_csv(file, separator=separator, include_header=header, quote_style=quoting)


def _format(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _defused(text: pl.Series) -> pl.Series:
    risky = text.str.contains(f"^{FORMULA}") & ~text.str.contains(r"^-\d+(\.\d+)?$")
    return ("'" + text).zip_with(risky, text).alias(text.name) if risky.any() else text


def _with_iso_times(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(
        pl.selectors.datetime().dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ")
    )
