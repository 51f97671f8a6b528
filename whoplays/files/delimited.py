"""CSV and TSV. A clean block is parsed at once; any other goes line by line, so that a bad row costs only itself."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain
from statistics import mode

import polars as pl

from whoplays.errors import WhoplaysError
from whoplays.files.table import CAUSE, LINE, NOT_DECODED, UNDECODED_BYTE, numbered, plain, with_broken

LASTFM_COLUMNS = ["userid", "timestamp", "artid", "artname", "traid", "traname"]
# A cell that starts so is a formula to a spreadsheet, unless an apostrophe is put in front.
FORMULA = r"'*(?:\s*[=+\-@]|[\t\r])"
_LASTFM_ROW = re.compile(r"[^\t]+\t\d{4}-\d\d-\d\dT[\d:]+Z(\t([\da-f-]{36})?\t[^\t]*){2}")
_REST_OF_ROW = re.compile(r'[^"]*+"(?:[^"\n]++|"[^"]*+")*+\n')
_HEADER_WITHIN = 100


class Delimited:
    def __init__(self, blocks: Iterator[str], expected: Collection[str]) -> None:
        first = next(blocks)
        lines = first.split("\n", _HEADER_WITHIN)[:-1]
        # Last.fm-1K is published with no header and no quoting.
        self._quoted = not _LASTFM_ROW.fullmatch(next(filter(str.strip, lines), ""))
        if self._quoted:
            self._separator, self._skipped, self.columns = _find_header(lines, {plain(name) for name in expected})
        else:
            self._separator, self._skipped, self.columns = "\t", 0, LASTFM_COLUMNS
        self._blocks = chain([first.split("\n", self._skipped)[-1]], blocks)

    def read(self, names: Collection[str] | None, flat: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        wanted = {str(at): name for at, name in enumerate(self.columns) if name and (names is None or name in names)}
        if twice := [name for name in wanted.values() if self.columns.count(name) > 1]:
            raise WhoplaysError(f"two columns are named {twice[0]!r}. Rename one.")
        line = self._skipped + 1
        for text in _whole_rows(self._blocks) if self._quoted else self._blocks:
            count = text.count("\n")
            block = self._at_once(text, line, count)
            block = self._line_by_line(text, line) if block is None else block
            cells = block.select(LINE, CAUSE, *(_cell(at, text).alias(name) for at, name in wanted.items()))
            if all(cells[name].has_nulls() for name in wanted.values()):  # there may be blank rows
                cells = cells.filter(
                    block.select(pl.any_horizontal(pl.exclude(LINE).str.strip_chars() != "")).to_series()
                )
            yield cells
            line += count

    def _schema(self) -> dict[str, type[pl.String]]:
        return {str(at): pl.String for at in range(len(self.columns))}

    def _at_once(self, text: str, line: int, count: int) -> pl.DataFrame | None:
        quote = '"' if self._quoted else None
        try:
            block = pl.read_csv(
                text.encode(), has_header=False, schema=self._schema(), separator=self._separator, quote_char=quote
            )
        except UnicodeError, pl.exceptions.PolarsError:
            return None
        lines = pl.int_range(line, line + len(block))
        if len(block) != count:
            breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
            separators = pl.sum_horizontal(pl.all().str.count_matches(self._separator, literal=True))
            swallowed = ((breaks > 0) & (separators >= len(self.columns) - 1)).any()
            if block.select((len(block) + breaks.sum() != count) | swallowed).item():
                return None
            lines += breaks.cum_sum() - breaks
        return numbered(block, lines)

    def _line_by_line(self, text: str, first: int) -> pl.DataFrame:
        lines, width = text.split("\n")[:-1], len(self.columns)
        rows, causes, at = {}, {}, 0
        while at < len(lines):
            cells, used = self._record(lines, at)
            if UNDECODED_BYTE.search("".join(cells)):
                causes[first + at] = NOT_DECODED
            elif not used:
                causes[first + at] = "opens a quote that it does not close"
            elif "".join(cells[width:]).strip():
                causes[first + at] = f"has {len(cells)} cells where {width} are expected"
            else:
                rows[first + at] = cells[:width] + [""] * (width - len(cells))
            at += used or 1
        block = pl.DataFrame(list(rows.values()), self._schema(), orient="row")
        return with_broken(numbered(block, pl.Series(list(rows))), causes)

    def _record(self, lines: list[str], at: int) -> tuple[list[str], int]:
        """The cells of the row that starts at line `at`, and how many lines it takes; none if it never ends."""
        cells = lines[at].split(self._separator)
        if not self._quoted or '"' not in lines[at]:
            return cells, 1
        onward = (lines[row] + "\n" for row in range(at, len(lines)))
        reader = csv.reader(onward, delimiter=self._separator, skipinitialspace=True, strict=True)
        with suppress(csv.Error):
            quoted, used = next(reader), reader.line_num
            # Two stray quotes can enclose whole rows, which would vanish into one cell.
            widths = {line.count(self._separator) + 1 for line in lines[at : at + used]}
            if used == 1 or len(self.columns) < 3 or widths != {len(self.columns)}:
                return quoted, used
        # Not quoting but text, as in `"Heroes" (live)`, provided that the row has its shape without it.
        unquoted = [cell[1:-1] if re.fullmatch(r'"[^"]*"', cell) else cell for cell in cells]
        is_text = self._separator == "\t" or lines[at].count('"') % 2 == 0
        return unquoted, int(is_text and len(cells) == len(self.columns))


def _whole_rows(blocks: Iterator[str]) -> Iterator[str]:
    """The blocks, cut again where one ends inside a quoted cell."""
    text = next(blocks)
    for following in blocks:
        end = 0
        if '"' in text and text.count('"') % 2 and (rest := _REST_OF_ROW.match(following)):
            end = rest.end()
        yield text + following[:end]
        text = following[end:]
    yield text


def _cell(at: str, text: str) -> pl.Expr:
    """A column without padding, and without the marks that keep a cell text in a spreadsheet."""
    cell = pl.col(at).str.strip_chars() if " " in text or "\t" in text or not text.isascii() else pl.col(at)
    if "'" in text:
        cell = cell.str.replace(f"^'({FORMULA})", "$1")
    if "=" in text:
        cell = cell.str.replace('^="([^"]*)"$', "$1")
    return pl.when(cell != "").then(cell)


def _find_header(lines: list[str], expected: set[str]) -> tuple[str, int, list[str]]:
    """The separator, the header's line number and its names.

    The header is the line with most of the expected names; failing that, the first that is as wide as most rows.
    """
    candidates = []
    for separator in ",\t;|":
        rows = [next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)) for line in lines]
        width = mode([len(row) for row in rows if "".join(row).strip()] or [1])
        for number, row in enumerate(rows, 1):
            names = [cell.strip() for cell in row]
            filled = sum(map(bool, names))
            known = len(expected.intersection(map(plain, names))) if expected else 0
            fit = (known, width > 1 and len(names) >= width and filled > width / 2, filled > 0, -number, width)
            candidates.append((fit, separator, number, names))
    (known, *_), separator, number, names = max(candidates, key=lambda candidate: candidate[0])
    if not known and (UNDECODED_BYTE.search("".join(lines[:number])) or "\0" in lines[0]):
        raise WhoplaysError(f"the file {NOT_DECODED}.")
    return separator, number, [UNDECODED_BYTE.sub("?", name) for name in names]
