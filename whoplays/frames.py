"""Plays from a caller's data frame, under the same rules as plays from a file."""

from typing import Any

import polars as pl

from whoplays.errors import WhoplaysError
from whoplays.plays import EARLIEST_MS, LATEST_MS, MAX_ID_BYTES, PLAY_SCHEMA


def checked_plays(frame: Any) -> pl.DataFrame:
    """A frame of `PLAY_SCHEMA`, row for row, from a polars, pandas or Arrow table or a dictionary of columns."""
    frame = frame if isinstance(frame, pl.DataFrame) else pl.DataFrame(frame)
    if all(frame.schema.get(name) == kind for name, kind in PLAY_SCHEMA.items()) and _is_clean(frame):
        return frame.select(PLAY_SCHEMA.names())
    from whoplays.files.plays import plays_of_frame

    found = plays_of_frame(frame)
    if len(found.rejects):
        _, row, cause = found.rejects.row(0)
        raise WhoplaysError(
            f"{len(found.rejects):,} of the frame's rows are not plays. The first is row {row}: {cause}."
        )
    if len(found.plays) < len(frame):
        raise WhoplaysError(f"{len(frame) - len(found.plays):,} of the frame's rows are blank. Drop them first.")
    return found.plays


def _is_clean(frame: pl.DataFrame) -> bool:
    return frame.select(
        pl.all_horizontal(
            pl.col("account_id", "item_id").str.len_bytes().is_between(1, MAX_ID_BYTES).fill_null(False).all(),
            pl.col("event_id", "device_id").str.len_bytes().is_between(1, MAX_ID_BYTES).all(),
            pl.col("timestamp").to_physical().is_between(EARLIEST_MS, LATEST_MS).fill_null(False).all(),
        )
    ).item()
