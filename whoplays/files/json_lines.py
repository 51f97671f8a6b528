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

    def read(self, names: Collection[str] | None) -> Iterator[pl.DataFrame]:
        line = 1
        for text in self._blocks:
            count = text.count("\n")
            try:
                block = _parse(text.encode(), names)
            except (UnicodeError, msgspec.DecodeError, RecursionError, pl.exceptions.PolarsError):
                block = None
            if block is not None and len(block) == count:
                yield numbered(block, pl.int_range(line, line + count))
            else:
                sound, causes = _sound_lines(text.split("\n"), line)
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
    return pl.read_ndjson(data, schema=schema) if data else pl.DataFrame(schema=schema)


def _keys(data: bytes) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(_OBJECT.decode_lines(data))))


def _sound_lines(lines: list[str], first: int) -> tuple[dict[int, str], dict[int, str]]:
    """By line number: the lines that are objects, and what is wrong with the others."""
    sound, causes = {}, {}
    for number, line in enumerate(lines, first):
        line = line.strip().removeprefix("\ufeff")
        try:
            if line:
                _OBJECT.decode(line)
                sound[number] = line
        except msgspec.ValidationError:
            causes[number] = "is not a JSON object"
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            causes[number] = NOT_DECODED if UNDECODED_BYTE.search(line) else f"is not valid JSON ({error})"
    return sound, causes
