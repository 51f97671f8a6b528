"""JSON Lines, and JSON files that hold one array of objects. Every value is read as its text."""

from collections.abc import Collection, Iterator
from itertools import chain

import msgspec
import polars as pl

from whoplays.errors import WhoplaysError
from whoplays.files.table import CAUSE, LINE, NOT_DECODED, UNDECODED_BYTE, numbered, with_broken

_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_SAMPLE_LINES = 1000


class JsonLines:
    """`columns` are the keys of the first rows, but `read` finds a key wherever it first appears."""

    def __init__(self, blocks: Iterator[str]) -> None:
        first = next(blocks)
        self._blocks = chain([first], blocks)
        sample = _line_by_line(first.lstrip().split("\n", _SAMPLE_LINES)[:-1], 1, None, ())
        if len(sample) and not sample[CAUSE].has_nulls():
            raise WhoplaysError(f"the first line {sample[CAUSE][0]}. Give one JSON object a line, or one array.")
        self.columns = sample.drop(LINE, CAUSE).columns

    def read(self, names: Collection[str] | None, flat: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        line = 1
        for text in self._blocks:
            count, block = text.count("\n"), _at_once(text, names, flat)
            if block is not None and len(block) == count:
                yield numbered(block, pl.int_range(line, line + count))
            else:
                yield _line_by_line(text.split("\n"), line, names, flat)
            line += count


def lines_of_array(text: str) -> str:
    """The elements of a JSON array, one a line."""
    try:
        elements = msgspec.json.decode(text.replace("\n", " "), type=list[msgspec.Raw])
    except UnicodeError:
        raise WhoplaysError(f"the file {NOT_DECODED}.") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise WhoplaysError(f"{error}. Give one JSON object a line, or one array.") from None
    return b"\n".join(elements).decode()


def _at_once(text: str, names: Collection[str] | None, flat: Collection[str]) -> pl.DataFrame | None:
    """None unless every line is sound, and polars can be trusted with it."""
    try:
        data = text.encode()
        keys = chain.from_iterable(_OBJECT.decode_lines(data)) if names is None else names
        block = pl.read_ndjson(data, schema=dict.fromkeys(keys, pl.String))
    except UnicodeError, msgspec.DecodeError, RecursionError, pl.exceptions.PolarsError:
        return None
    if any(block[name].str.contains(r"^(?:[\[{]|true$|false$)").any() for name in flat):
        return None
    # polars leaves out escapes when it gives a list or an object as text, and reads half a surrogate pair as NUL.
    garbled = "\\" in text and any(column.str.contains(r"(?s)^[\[{].*[\\\p{Cc}]|\x00").any() for column in block)
    return None if garbled else block


def _line_by_line(lines: list[str], first: int, names: Collection[str] | None, flat: Collection[str]) -> pl.DataFrame:
    rows, causes = {}, {}
    for number, line in enumerate(lines, first):
        if not (line := line.strip().removeprefix("\ufeff")):
            continue
        try:
            values = _OBJECT.decode(line)
            if nested := [name for name in flat if name in values and memoryview(values[name])[0] in b"[{tf"]:
                causes[number] = f"{nested[0]} is neither text nor a number"
            else:
                rows[number] = {key: _text(value) for key, value in values.items() if names is None or key in names}
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            wrong = f"is not valid JSON ({error})" if line.startswith("{") else "is not a JSON object"
            causes[number] = NOT_DECODED if UNDECODED_BYTE.search(line) else wrong
    keys = dict.fromkeys(chain.from_iterable(rows.values()) if names is None else names)
    block = pl.DataFrame([pl.Series(key, [row.get(key) for row in rows.values()], pl.String) for key in keys])
    return with_broken(numbered(block, pl.Series(list(rows))), causes)


def _text(raw: msgspec.Raw) -> str | None:
    if memoryview(raw)[0] in b"[{tf":
        return bytes(raw).decode()
    value = msgspec.json.decode(raw)
    return None if value is None else str(int(value) if isinstance(value, float) and value.is_integer() else value)
