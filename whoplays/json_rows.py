"""Columns to one JSON object a row, a column at a time. Encoding row by row would cost more than the engine does."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whoplays.compiled import Array, kernel
from whoplays.texts import TEXT, Texts

_NOTHING, _COMMA = pa.scalar("", TEXT), pa.scalar(",", TEXT)
_NULLS = pc.JoinOptions("replace", "null")
_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_ESCAPE = np.frombuffer(b"\\u00", np.uint8)
_QUOTE, _BACKSLASH, _SPACE = b'"\\ '


def json_rows(columns: Mapping[str, pa.Array]) -> Texts:
    parts: list[str | pa.Array] = []
    for name, column in columns.items():
        parts += [("," if parts else "{") + f'"{name}":', _values(column)]
    return Texts.of(join(*parts, "}", options=_NULLS))


def join(*parts: str | pa.Array, options: pc.JoinOptions | None = None) -> pa.Array:
    """Concatenate row by row. By default a null part makes the row null."""
    arguments = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in parts]
    return pc.binary_join_element_wise(*arguments, _NOTHING, options=options)


def _values(column: pa.Array) -> pa.Array:
    """Each value's JSON, or null."""
    if isinstance(column, pa.DictionaryArray):
        few = len(column) < len(column.dictionary)
        return _values(column.dictionary_decode()) if few else _values(column.dictionary).take(column.indices)
    if isinstance(column, pa.LargeListArray):
        lists = pa.LargeListArray.from_arrays(column.offsets, _values(column.values), mask=column.is_null())
        return join("[", pc.binary_join(lists, _COMMA), "]")
    if isinstance(column, pa.TimestampArray):
        return join('"', pc.binary_replace_slice(column.view(pa.timestamp("ms")).cast(TEXT), 10, 11, "T"), 'Z"')
    if column.type != TEXT:
        return column.cast(TEXT)
    data, offsets = _quote(Texts.of(column))
    validity = column.is_valid().buffers()[1] if column.null_count else None
    return pa.Array.from_buffers(TEXT, len(column), [validity, pa.py_buffer(offsets), pa.py_buffer(data)])


@kernel
def _quote(texts: Texts) -> tuple[Array, Array]:
    whole, escapes = texts.data[texts.offsets[0] : texts.offsets[-1]], 0
    for at in range(len(whole)):
        escapes += (whole[at] < _SPACE) | (whole[at] == _QUOTE) | (whole[at] == _BACKSLASH)
    offsets = np.empty(len(texts.offsets), np.int64)
    data, end = np.empty(len(whole) + 2 * len(offsets) + 5 * escapes, np.uint8), np.uint64(0)
    one = np.uint64(1)  # unsigned places spare each byte a check for a negative index
    for row in range(len(offsets) - 1):
        offsets[row], data[end] = end, _QUOTE
        end += one
        for at in range(np.uint64(texts.offsets[row]), np.uint64(texts.offsets[row + 1])):
            byte = texts.data[at]
            if escapes and (byte < _SPACE or byte in (_QUOTE, _BACKSLASH)):
                for mark in _ESCAPE:
                    data[end] = mark
                    end += one
                data[end], byte = _DIGITS[byte >> 4], _DIGITS[byte & 15]
                end += one
            data[end] = byte
            end += one
        data[end] = _QUOTE
        end += one
    offsets[-1] = end
    return data, offsets
