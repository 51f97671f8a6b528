"""Plays kept as Parquet, so that history outlives Kafka's retention.

One document names the files and says how far the source has been read. It changes in one step, so a crash neither
loses nor repeats a play: a file that it does not name is not part of the archive, and is swept away.
"""

import io
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from whoplays.errors import WhoplaysError
from whoplays.models.document import Document, Overtaken, Seen
from whoplays.models.erased import CLOCK_SLACK_MS, Erased
from whoplays.models.store import open_store
from whoplays.plays import PLAY_SCHEMA

FULL_PLAYS, MOST_SMALL = 1_000_000, 8  # files with fewer plays are merged when there are more than so many of them
LATEST_PLAYS = 100_000  # the last so many to arrive say where a window ends
_FOLDER, _OURS = "plays", re.compile(r"plays-[0-9a-f]{16}\.parquet(\.\w+\.part)?")
_MS = pl.col("timestamp").to_physical()


class Part(msgspec.Struct, frozen=True):
    name: str
    plays: int
    first: int  # epoch milliseconds
    last: int


class Bookmark(msgspec.Struct, frozen=True):
    """How far the source has been read. For each partition: the last message's offset, and a digest of it."""

    source: str = ""
    last: dict[int, tuple[int, str]] = {}
    rereading: bool = False  # the source was replaced, and may repeat plays that the archive has


class Contents(msgspec.Struct, frozen=True):
    parts: tuple[Part, ...] = ()  # in the order of arrival
    bookmark: Bookmark = Bookmark()


class Archive:
    def __init__(self, url: str | Path) -> None:
        self.store = open_store(url)
        self.contents = Document(self.store, "archive.json", Contents)

    def begin(self) -> None:
        """Write the document before any file, so that files without one are known not to be a crash's leftovers."""
        present = any(map(_OURS.fullmatch, self.store.names(_FOLDER)))
        if (seen := self.contents.read()).stamp is None:
            if present:
                raise WhoplaysError(
                    f"{self.store.url} has plays but no archive.json. Restore it, or move the files elsewhere and "
                    "give them to `train` as HISTORY."
                )
            with suppress(Overtaken):
                self.contents.replace(seen, Contents())

    def append(self, seen: Seen[Contents], plays: pl.DataFrame, bookmark: Bookmark) -> None:
        """Add the plays that follow `seen`'s bookmark. Raises Overtaken if the archive has changed since."""
        parts = list(seen.content.parts)
        if bookmark.rereading and len(plays):
            first, last = _span(plays)
            for known in self._frames(seen, [part for part in parts if part.first <= last and part.last >= first]):
                plays = plays.join(known, PLAY_SCHEMA.names(), "anti", nulls_equal=True, maintain_order="left")
        small = [part for part in parts if part.plays < FULL_PLAYS]
        if len(plays) and len(small) >= MOST_SMALL:
            plays = pl.concat([*self._frames(seen, small), plays])
            parts = [part for part in parts if part not in small]
        self._commit(seen, Contents((*parts, *self._write(plays)), bookmark))

    def erase(self, erased: Erased) -> int:
        """Rewrite the files that hold erased plays. Returns how many plays went."""
        while True:
            seen, parts = self.contents.read(), list[Part]()
            try:
                for part, plays in zip(seen.content.parts, self._frames(seen, seen.content.parts)):
                    left = erased.without(plays)
                    parts += [part] if len(left) == len(plays) else self._write(left)
                # Even with nothing to rewrite: this overtakes a trainer that has read plays under the older ledger.
                self._commit(seen, replace(seen.content, parts=tuple(parts)))
            except Overtaken:
                continue
            return sum(part.plays for part in seen.content.parts) - sum(part.plays for part in parts)

    def read(self, window: float | None = None) -> pl.DataFrame:
        """Every play, or those from `window` seconds before the archive's present."""
        while True:
            seen = self.contents.read()
            try:
                start = self._present(seen, round(window * 1000)) - round(window * 1000) if window else -1
                frames = self._frames(seen, [part for part in seen.content.parts if part.last > start])
                return pl.concat([PLAY_SCHEMA.to_frame(), *(plays.filter(_MS.gt(start)) for plays in frames)])
            except Overtaken:
                continue

    def _present(self, seen: Seen[Contents], window: int) -> int:
        """The time of the newest play, not counting a few that a long gap parts from the rest, nor any yet to come."""
        times, limit = np.empty(0, np.int64), time.time() * 1000 + CLOCK_SLACK_MS
        for plays in self._frames(seen, seen.content.parts[::-1], ["timestamp"]):
            arrived = plays["timestamp"].to_physical().to_numpy()
            if len(times := np.append(times, arrived[arrived <= limit])) >= LATEST_PLAYS:
                break
        if not len(times):
            return 0
        newest = np.sort(times)[(len(times) - 1) * 3 // 4 :]
        gaps = np.flatnonzero(np.diff(newest) > window // 2)
        return int(newest[gaps[0] if len(gaps) else -1])

    def _frames(
        self, seen: Seen[Contents], parts: Sequence[Part], columns: list[str] | None = None
    ) -> Iterator[pl.DataFrame]:
        for part in parts:
            stored = self.store.read(f"{_FOLDER}/{part.name}")
            if stored is None and self.contents.read().stamp != seen.stamp:
                raise Overtaken(f"Another process changed {self.store.url} meanwhile.")
            try:
                yield pl.read_parquet(stored or b"", columns=columns)
            except pl.exceptions.PolarsError as error:
                where = f"{self.store.url}/{_FOLDER}/{part.name}"
                raise WhoplaysError(f"{where} is missing or damaged. Restore it from a backup.") from error

    def _write(self, plays: pl.DataFrame) -> list[Part]:
        if plays.is_empty():
            return []
        part, content = Part(f"plays-{secrets.token_hex(8)}.parquet", len(plays), *_span(plays)), io.BytesIO()
        plays.write_parquet(content)
        try:
            self.store.write(f"{_FOLDER}/{part.name}", content.getvalue())
        except FileNotFoundError as error:
            raise Overtaken(f"Another process swept {self.store.url} meanwhile.") from error
        return [part]

    def _commit(self, seen: Seen[Contents], contents: Contents) -> None:
        # Whoever has written a file by now read the contents before this change, and so will be overtaken.
        present = set(filter(_OURS.fullmatch, self.store.names(_FOLDER)))
        named = {part.name for part in contents.parts}
        try:
            self.contents.replace(seen, contents)
        except Overtaken:
            self._remove(named - {part.name for part in (*seen.content.parts, *self.contents.read().content.parts)})
            raise
        self._remove(present - named)

    def _remove(self, names: set[str]) -> None:
        for name in names:
            self.store.remove(f"{_FOLDER}/{name}")


def _span(plays: pl.DataFrame) -> tuple[int, int]:
    return plays.select(first=_MS.min(), last=_MS.max()).row(0)
