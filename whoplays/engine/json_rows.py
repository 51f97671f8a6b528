"""Output columns as one JSON object a row. A library would need objects for each row, which cost more than the engine.

Places in the output are unsigned, which spares every byte a check for a negative index.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from whoplays.compiled import Array, inner, kernel
from whoplays.engine.columns import COUNT, KEY, LIST, PERSON, TEXT, THOUSANDTHS, Column
from whoplays.texts import Texts

MOST_COLUMNS = 12
MOST_NUMBER_BYTES = 26  # a time, in quotes
_DIGITS, _NULL, _ESCAPE = (np.frombuffer(text, np.uint8) for text in (b"0123456789abcdef", b"null", b"\\u00"))
_TIME_MARKS, _TIME_WIDTHS = np.frombuffer(b"--T::.Z", np.uint8), np.array([4, 2, 2, 2, 2, 2, 3])
_QUOTE, _BACKSLASH, _SPACE, _COMMA, _POINT, _OPEN, _CLOSE, _END, _P = b'"\\ ,.[]}p'


def json_rows(columns: Mapping[str, Column]) -> Texts:
    given = list(columns.values())
    values = np.empty((len(given), len(given[0].values)), np.int64)
    for row, column in zip(values, given):
        row[:] = column.values
    kinds, lists = np.array([column.kind for column in given]), max((column.lists for column in given), key=len)
    # Always as many, so that the kernel is compiled once.
    texts = [column.texts for column in given] + [given[0].texts] * (MOST_COLUMNS - len(given))
    data, offsets = zip(*texts)
    return Texts.over(*_write(_labels(tuple(columns)), kinds, values, data, offsets, lists))


@cache
def _labels(names: tuple[str, ...]) -> Texts:
    return Texts.of([f'{"," if place else "{"}"{name}":' for place, name in enumerate(names)])


@kernel
def _write(labels: Texts, kinds: Array, values: Array, data: Any, offsets: Any, lists: Array) -> tuple[Array, Array]:
    rows, most = values.shape[1], 0
    for column in range(len(kinds)):
        edges = offsets[column]
        for value in values[column]:
            if kinds[column] == TEXT and value >= 0:
                most += 6 * (edges[value + 1] - edges[value])
            elif kinds[column] == LIST and value >= 0:
                for text in lists[value]:
                    most += 3 + 6 * (edges[text + 1] - edges[text]) if text >= 0 else 0
    out = np.empty(most + rows * (labels.offsets[-1] + len(kinds) * MOST_NUMBER_BYTES + 1), np.uint8)
    starts = np.empty(rows + 1, np.int64)
    _fill(out, starts, labels, kinds, values, data, offsets, lists)
    return out[: starts[rows]], starts


@inner
def _fill(
    out: Array, starts: Array, labels: Texts, kinds: Array, values: Array, data: Any, offsets: Any, lists: Array
) -> None:
    at = np.uint64(0)
    for row in range(values.shape[1]):
        starts[row] = at
        for column in range(len(kinds)):
            kind, value, source, edges = kinds[column], values[column, row], data[column], offsets[column]
            at = _put_all(out, at, labels.data[labels.offsets[column] : labels.offsets[column + 1]])
            empty = kind == TEXT and value >= 0 and edges[value] == edges[value + 1]
            if empty or (value < 0 and kind != KEY):
                at = _put_all(out, at, _NULL)
            elif kind == TEXT:
                at = _put_text(out, at, source, edges[value], edges[value + 1])
            elif kind == LIST:
                at = _put(out, at, _OPEN)
                for place in range(lists.shape[1]):
                    text = lists[value, place]
                    if text >= 0:
                        at = _put(out, at, _COMMA) if place else at
                        at = _put_text(out, at, source, edges[text], edges[text + 1])
                at = _put(out, at, _CLOSE)
            elif kind == COUNT:
                at = _put_number(out, at, value, 1)
            elif kind == THOUSANDTHS:
                at = _put_number(out, _put(out, _put_number(out, at, value // 1000, 1), _POINT), value % 1000, 3)
            else:
                at = _put(out, at, _QUOTE)
                if kind == KEY:
                    for shift in range(60, -4, -4):
                        at = _put(out, at, _DIGITS[(value >> shift) & 15])
                elif kind == PERSON:
                    at = _put_number(out, _put(out, at, _P), value, 1)
                else:
                    at = _put_time(out, at, value)
                at = _put(out, at, _QUOTE)
        at = _put(out, at, _END)
    starts[values.shape[1]] = at


@inner
def _put(out: Array, at: np.uint64, byte: int) -> np.uint64:
    out[at] = byte
    return at + np.uint64(1)


@inner
def _put_all(out: Array, at: np.uint64, text: Array) -> np.uint64:
    for byte in text:
        at = _put(out, at, byte)
    return at


@inner
def _put_text(out: Array, at: np.uint64, source: Array, start: int, end: int) -> np.uint64:
    at = _put(out, at, _QUOTE)
    for place in range(np.uint64(start), np.uint64(end)):
        byte = source[place]
        if (byte < _SPACE) | (byte == _QUOTE) | (byte == _BACKSLASH):
            at, byte = _put(out, _put_all(out, at, _ESCAPE), _DIGITS[byte >> 4]), _DIGITS[byte & 15]
        at = _put(out, at, byte)
    return _put(out, at, _QUOTE)


@inner
def _put_number(out: Array, at: np.uint64, number: int, width: int) -> np.uint64:
    """In at least `width` digits."""
    digits, limit, rest, ten = 1, 10, np.uint64(number), np.uint64(10)
    while digits < width or number >= limit:
        digits, limit = digits + 1, 10 * limit
    for place in range(digits - 1, -1, -1):
        out[at + np.uint64(place)], rest = _DIGITS[rest % ten], rest // ten
    return at + np.uint64(digits)


@inner
def _put_time(out: Array, at: np.uint64, time: int) -> np.uint64:
    """ISO 8601. Years are counted from March of the year 0, so that a leap day comes last in its year."""
    era, day = divmod(time // 86_400_000 + 719_468, 146_097)
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    date = (400 * era + year + (month >= 10), (month + 2) % 12 + 1, day - (153 * month + 2) // 5 + 1)
    parts = date + (time // 3_600_000 % 24, time // 60_000 % 60, time // 1000 % 60, time % 1000)  # noqa: RUF005
    for part in range(len(parts)):
        at = _put(out, _put_number(out, at, parts[part], _TIME_WIDTHS[part]), _TIME_MARKS[part])
    return at
