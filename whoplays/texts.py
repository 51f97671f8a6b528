"""A column of texts or byte strings that kernels can read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from whoplays.compiled import Array

BYTES, TEXT = pa.large_binary(), pa.large_string()


def frozen(array: Array) -> Array:
    """A read-only view. Kernels compile once for each kind of array, and mapped files are read-only."""
    view = np.ascontiguousarray(array).view(np.ndarray)
    view.setflags(write=False)
    return view


class Texts(NamedTuple):
    """Row i is `data[offsets[i] : offsets[i + 1]]`. An empty row stands for an absent value."""

    data: Array
    offsets: Array

    @classmethod
    def over(cls, data: Array, offsets: Array) -> "Texts":
        return cls(frozen(data), frozen(offsets))

    @classmethod
    def of(cls, values: Sequence[str | bytes | None] | pl.Series | pa.Array) -> "Texts":
        if isinstance(values, pl.Series):
            values = values.fill_null("").rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
        array = values if isinstance(values, pa.Array) else pa.array(values, BYTES)
        array = array if array.type in (BYTES, TEXT) else array.cast(BYTES)
        _, offsets, data = (array.fill_null(b"") if array.null_count else array).buffers()
        first = 0 if array.null_count else array.offset
        return cls.over(np.frombuffer(data, np.uint8), np.frombuffer(offsets, np.int64, len(array) + 1, 8 * first))

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def text(self, row: int) -> str:
        return self.data[self.offsets[row] : self.offsets[row + 1]].tobytes().decode()

    def take(self, rows: Array) -> "Texts":
        return Texts.of(self.to_arrow().take(rows))

    def to_bytes(self) -> list[bytes]:
        return self.to_arrow().to_pylist()

    def to_series(self, name: str = "") -> pl.Series:
        return pl.Series(name, self.to_arrow(TEXT))

    def to_arrow(self, kind: pa.DataType = BYTES) -> pa.Array:
        return pa.Array.from_buffers(kind, self.size, [None, pa.py_buffer(self.offsets), pa.py_buffer(self.data)])
