"""The engine's output columns, which are all numbers until they are written as a frame or as JSON."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from whoplays.compiled import Array
from whoplays.keys import hexadecimal
from whoplays.ragged import starts_from
from whoplays.texts import TEXT as ARROW_TEXT
from whoplays.texts import Texts

# What a value stands for: a row of `texts`; a row of `lists`, which holds rows of `texts` and is padded with -1;
# a key; epoch milliseconds; a count; a probability in thousandths; a person's id.
TEXT, LIST, KEY, TIME, COUNT, THOUSANDTHS, PERSON = range(7)
_NO_TEXTS, _NO_LISTS = Texts.of([]), np.zeros((0, 0), np.int32)


class Column(NamedTuple):
    """Of TEXT, LIST and PERSON, a negative value is null, and so is an empty text."""

    kind: int
    values: Array
    texts: Texts = _NO_TEXTS
    lists: Array = _NO_LISTS


def person_ids(ids: Array) -> pl.Series:
    """People's ids as users see them: p1, p2 and so on, and null for a guest."""
    return "p" + pl.Series(pa.array(np.ascontiguousarray(ids), mask=ids < 0)).cast(pl.String)


def to_frame(columns: Mapping[str, Column]) -> pl.DataFrame:
    return pl.DataFrame({name: _series(column) for name, column in columns.items()})


def _series(column: Column) -> pl.Series:
    kind, values = column.kind, np.ascontiguousarray(column.values)
    if kind == TEXT:
        offsets = column.texts.offsets
        absent = (values < 0) | (offsets[np.minimum(values + 1, len(offsets) - 1)] == offsets[np.maximum(values, 0)])
        return pl.Series(column.texts.to_arrow(ARROW_TEXT).take(pa.array(values, mask=absent)))
    if kind == LIST:
        lists, lengths = column.lists[values[values >= 0]], np.zeros(len(values), np.int64)
        lengths[values >= 0] = (lists >= 0).sum(1)
        texts = column.texts.to_arrow(ARROW_TEXT).take(lists[lists >= 0])
        return pl.Series(pa.LargeListArray.from_arrays(starts_from(lengths), texts, mask=pa.array(values < 0)))
    if kind == KEY:
        return hexadecimal(values).to_series()
    if kind == PERSON:
        return person_ids(values)
    if kind == THOUSANDTHS:
        return pl.Series(values / 1000)
    return pl.Series(values).cast(pl.Datetime("ms", "UTC") if kind == TIME else pl.Int32)
