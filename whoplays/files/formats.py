"""Opens a file as a `Table`, by its suffix or, where that says nothing, by how it starts."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import IO

import polars as pl

from whoplays.errors import WhoplaysError
from whoplays.files.delimited import Delimited
from whoplays.files.json_lines import JsonLines, lines_of_array
from whoplays.files.sources import DELIMITED, PARQUET, Source
from whoplays.files.table import Frame, Table

BLOCK_CHARACTERS = 1 << 23
MAX_LINE_CHARACTERS = 1 << 24
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")


@contextmanager
def open_table(source: Source, encoding: str, expected: Collection[str] = ()) -> Iterator[Table | None]:
    """The table, or None for an empty file. The `expected` names tell a header from a title above it.

    An error raised while it is open gets the file's name in front.
    """
    with source.open() as stream:
        try:
            if source.suffix in _SPREADSHEETS:
                raise WhoplaysError("this is a spreadsheet. Save it as CSV.")
            buffered = io.BufferedReader(stream)  # type: ignore[type-var]
            if not buffered.peek(4):
                yield None
            elif source.suffix in PARQUET or buffered.peek(4).startswith(b"PAR1\x15"):
                yield Frame(pl.scan_parquet(buffered.read()))
            else:
                yield _text_table(buffered, encoding, source.suffix in DELIMITED, expected)
        except WhoplaysError as error:
            raise WhoplaysError(f"{source.name}: {error}") from error


def _text_table(stream: IO[bytes], encoding: str, delimited: bool, expected: Collection[str]) -> Table | None:
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
    head = text.read(BLOCK_CHARACTERS).removeprefix("\ufeff")
    start = head.lstrip(", ;\t\n")[:1]
    if not start and len(head) < BLOCK_CHARACTERS - 1:
        return None
    if start == "[" and not delimited:
        lines = lines_of_array(head + text.read())
        return JsonLines(_blocks("", io.StringIO(lines))) if lines else None
    blocks = _blocks(head, text)
    if start == "{" or (not delimited and "\n{" in head[:10_000]):
        return JsonLines(blocks)
    return Delimited(blocks, expected)


def _blocks(head: str, text: IO[str]) -> Iterator[str]:
    """Runs of whole lines, each ending in a newline."""
    while block := head or text.read(BLOCK_CHARACTERS):
        rest = text.readline(MAX_LINE_CHARACTERS)
        if len(rest) == MAX_LINE_CHARACTERS:
            raise WhoplaysError(f"a line is longer than {MAX_LINE_CHARACTERS:,} characters. Give one row a line.")
        head, block = "", block + rest
        yield block if block.endswith("\n") else block + "\n"
