"""JSON Lines, and JSON files that hold one array of objects. Every value is read as its text."""

from collections.abc import Collection, Iterator
from itertools import chain

import msgspec
import polars as pl

from whoplays.errors import WhoplaysError
from whoplays.files.table import NOT_DECODED, UNDECODED_BYTE, numbered, with_broken

_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_SAMPLE_LINES = 1000


class JsonLines:
    """`columns` are the keys of the first rows, but `read` finds a key wherever it first appears."""

    def __init__(self, blocks: Iterator[str]) -> None:
        first = next(blocks)
        self._blocks = chain([first], blocks)
        sample, causes = _sound_lines(first.lstrip().split("\n", _SAMPLE_LINES)[:-1], 1)
        if not sample:
            raise WhoplaysError(f"the first line {causes[min(causes)]}. Give one JSON object a line, or one array.")
        self.columns = _keys("\n".join(sample.values()).encode())

    def read(self, names: Collection[str] | None, flat: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        line = 1
        for text in self._blocks:
            count = text.count("\n")
            try:
                block = _parse(text.encode(), names)
            except (UnicodeError, msgspec.DecodeError, RecursionError, pl.exceptions.PolarsError):
                block = None
            if block is not None and len(block) == count and not _may_nest(block, flat):
                yield numbered(block, pl.int_range(line, line + count))
            else:
                sound, causes = _sound_lines(text.split("\n"), line, flat)
                block = _parse("\n".join(sound.values()).encode(), names)
                yield with_broken(numbered(block, pl.Series(list(sound))), causes)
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


def _parse(data: bytes, names: Collection[str] | None) -> pl.DataFrame:
    schema = dict.fromkeys(_keys(data) if names is None else names, pl.String)
    block = pl.read_ndjson(data, schema=schema) if data else pl.DataFrame(schema=schema)
    if b"\\" not in data:
        return block
    # polars leaves out escapes when it gives a list or an object as text, so those that had any are taken as written.
    for column in block:
        if (rows := column.str.contains(r"(?s)^[\[{].*[\\\p{Cc}]").arg_true()).len():
            lines = [line for line in data.split(b"\n") if line.strip()]
            written = (bytes(_OBJECT.decode(lines[row])[column.name]).decode() for row in rows)
            texts = [msgspec.json.decode(value) if value.startswith('"') else value for value in written]
            block = block.with_columns(column.scatter(rows, texts))
    return block


def _may_nest(block: pl.DataFrame, names: Collection[str]) -> bool:
    return any(block[name].str.contains(r"^(?:[\[{]|true$|false$)").any() for name in names)


def _keys(data: bytes) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(_OBJECT.decode_lines(data))))


def _sound_lines(lines: list[str], first: int, flat: Collection[str] = ()) -> tuple[dict[int, str], dict[int, str]]:
    """By line number: the lines that are objects, and what is wrong with the others."""
    sound, causes = {}, {}
    for number, line in enumerate(lines, first):
        line = line.strip().removeprefix("\ufeff")
        try:
            values = _OBJECT.decode(line) if line else {}
            if nested := [name for name in flat if name in values and memoryview(values[name])[0] in b"[{tf"]:
                causes[number] = f"{nested[0]} is neither text nor a number"
            elif line:
                sound[number] = line
        except msgspec.ValidationError:
            causes[number] = "is not a JSON object"
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            causes[number] = NOT_DECODED if UNDECODED_BYTE.search(line) else f"is not valid JSON ({error})"
    return sound, causes
