"""What makes a row a play, and what to say of a row that is not."""

from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from whoplays.fields import PLAY_FIELDS
from whoplays.files.layouts import METADATA, REQUIRED
from whoplays.files.table import CAUSE, LINE, as_text
from whoplays.plays import EARLIEST_MS, LATEST_MS, MAX_ID_BYTES, PLAY_SCHEMA

REJECT_SCHEMA = pl.Schema({"file": pl.String(), "line": pl.Int64(), "cause": pl.String()})
_IDS = [name for name in PLAY_FIELDS if name != "timestamp"]
_ABSENT = ["", "NULL", "null", "None", "NaN", "nan", "NA", "N/A", "#N/A", r"\N"]
WRITTEN = "(written)"


class Checked(NamedTuple):
    plays: pl.DataFrame
    catalog: pl.DataFrame | None
    rejects: pl.DataFrame


def check_rows(rows: pl.DataFrame, order: str, file: str, keep: Collection[str]) -> Checked:
    """Parts a block into plays, what it says of their items, and rejects."""
    faults: dict[str, pl.Series] = {}
    for name in _IDS:
        column = rows[name] if name in rows.columns else pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        ids, found = checked_ids(column.alias(name), required=name in REQUIRED)
        rows, faults = rows.with_columns(ids), faults | found
    time = rows[order]
    written = pl.col(WRITTEN).map_batches(as_text, pl.String)
    causes = [pl.when(fault).then(pl.lit(cause)) for cause, fault in faults.items()]
    untimely = ~time.is_between(EARLIEST_MS, LATEST_MS).fill_null(False)
    bad = pl.select(pl.any_horizontal(*faults.values(), untimely, rows[CAUSE].is_not_null())).to_series()
    rejects = REJECT_SCHEMA.to_frame()
    if bad.any():
        why = (
            pl.when(written.fill_null("") == "")
            .then(pl.lit("timestamp is missing"))
            .when(time.is_null())
            .then(pl.format('timestamp "{}" is not a time in a known form; see --time-format', written.str.head(40)))
            .otherwise(
                pl.format('timestamp "{}" is outside the years 1970 to 9999; see --time-format', written.str.head(40))
            )
        )
        cause = pl.coalesce(CAUSE, *causes, why).str.replace_all(r"\p{Cc}", "?")
        rejects = rows.select(file=pl.lit(file), line=LINE, cause=cause).filter(bad)
        rows = rows.filter(~bad)
    plays = rows.with_columns(timestamp=pl.col(order).cast(PLAY_SCHEMA["timestamp"])).select(PLAY_FIELDS)
    plays = plays.with_columns(as_text(rows[name]) for name in keep if name not in PLAY_FIELDS)
    metadata = [as_text(rows[name]) for name in METADATA if name in rows.columns]
    catalog = one_row_each(pl.DataFrame([rows["item_id"], *metadata])) if metadata else None
    return Checked(plays, catalog, rejects)


def checked_ids(column: pl.Series, required: bool) -> tuple[pl.Series, dict[str, pl.Series]]:
    """A column of ids as text, and for each way in which an id can be wrong, the rows where it is."""
    name, ids = column.name, as_text(column)
    faults = {}
    if required:
        faults[f"{name} is missing"] = ids.fill_null("") == ""
    elif (absent := ids.is_in(_ABSENT)).any():
        ids = ids.set(absent, None)
    if column.dtype.is_float():
        exact_below = 2.0 ** (24 if column.dtype == pl.Float32 else 53)
        faults[f"{name} is a float too large to be exact; store ids as text"] = column.fill_nan(0).abs() >= exact_below
    elif not column.dtype.is_integer():
        faults[f"{name} is longer than {MAX_ID_BYTES} bytes"] = ids.str.len_bytes() > MAX_ID_BYTES
        rounded = ids.str.contains(r"^\d[.,]\d+E\+\d\d$")
        faults[f"{name} was rounded by a spreadsheet; export it as text"] = rounded
    if column.dtype.is_nested() or column.dtype == pl.Boolean:
        faults[f"{name} is neither text nor a number"] = ids.is_not_null()
    return ids, {cause: fault.fill_null(False) for cause, fault in faults.items()}


def one_row_each(items: pl.DataFrame) -> pl.DataFrame:
    return items.group_by("item_id", maintain_order=True).agg(pl.all().first(ignore_nulls=True))
