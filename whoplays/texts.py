"""A column of texts or byte strings that kernels can read.

Arrow gives up the interpreter lock in every call, so what a worker does for each batch is done without it.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from whoplays.compiled import Array, brief
from whoplays.ragged import starts_from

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
    def over(cls, data: Array, offsets: Array) -> Texts:
        return cls(frozen(data), frozen(offsets))

    @classmethod
    def of(cls, values: Sequence[str | bytes | None] | pl.Series | pa.Array) -> Texts:
        if isinstance(values, pl.Series):
            array = values.fill_null("").rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
        elif isinstance(values, pa.Array):
            array = values.fill_null(b"") if values.null_count else values
        else:
            array = pa.array(values, BYTES)  # in which a null takes no room
        array = array if array.type in (BYTES, TEXT) else array.cast(BYTES)
        _, offsets, data = array.buffers()
        offsets = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
        return cls.over(np.frombuffer(data, np.uint8), offsets)

    @classmethod
    def of_bytes(cls, values: Sequence[bytes]) -> Texts:
        lengths = np.fromiter(map(len, values), np.int64, len(values))
        return cls.over(np.frombuffer(b"".join(values), np.uint8), starts_from(lengths))

    @classmethod
    def joined(cls, parts: Sequence[Texts]) -> Texts:
        if len(parts) == 1:
            return parts[0]
        data = np.frombuffer(b"".join([part.used.data for part in parts]), np.uint8)
        return cls.over(data, starts_from(np.concatenate([part.lengths for part in parts])))

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def used(self) -> Array:
        """The part of `data` that the rows cover."""
        return self.data[self.offsets[0] : self.offsets[-1]]

    def text(self, row: int) -> str:
        return self.data[self.offsets[row] : self.offsets[row + 1]].tobytes().decode()

    def take(self, rows: Array) -> Texts:
        starts, offsets = self.offsets[:-1][rows], starts_from(self.offsets[1:][rows] - self.offsets[:-1][rows])
        return Texts.over(_gathered(frozen(self.data), starts, offsets), offsets)

    def to_bytes(self) -> list[bytes]:
        data = self.used.tobytes()
        return [data[start:end] for start, end in pairwise((self.offsets - self.offsets[0]).tolist())]

    def to_series(self, name: str = "") -> pl.Series:
        return pl.Series(name, self.to_arrow(TEXT))

    def to_arrow(self, kind: pa.DataType = BYTES) -> pa.Array:
        return pa.Array.from_buffers(kind, self.size, [None, pa.py_buffer(self.offsets), pa.py_buffer(self.data)])


@brief
def _gathered(data: Array, starts: Array, offsets: Array) -> Array:
    out = np.empty(offsets[-1], np.uint8)
    for row in range(len(starts)):
        source, target = np.uint64(starts[row]), np.uint64(offsets[row])  # unsigned indices let the copy vectorise
        for step in range(np.uint64(offsets[row + 1] - offsets[row])):
            out[target + step] = data[source + step]
    return out
