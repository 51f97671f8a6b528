"""What a snapshot says about accounts, as tables for people to read."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
import polars as pl

from whoplays.compiled import Array
from whoplays.engine.columns import person_ids
from whoplays.engine.state import SPLITS
from whoplays.errors import WhoplaysError
from whoplays.models.erased import NEVER, Erased, covers
from whoplays.plays import PLAY_SCHEMA
from whoplays.ragged import owners_of, places_of, starts_from
from whoplays.snapshot import Snapshot
from whoplays.snapshot.parts import GUEST
from whoplays.texts import Texts
from whoplays.vectors import session_vectors

SHARED, ONE_PERSON, NOT_ENOUGH_DATA = "shared", "one person", "not enough data"
TOP = 5
CHUNK = 50_000  # accounts whose tallies are read at a time


def accounts_table(snapshot: Snapshot) -> pl.DataFrame:
    """A row for each account, in the order of their ids. With too little history, there is no count or probability."""
    accounts = snapshot.accounts
    table = pl.DataFrame(
        {
            "account_id": snapshot.names.accounts.to_series(),
            "people": np.diff(accounts.people_starts).astype(np.int32),
            "shared_probability": pl.Series(accounts.shared.astype(np.float64).round(3), nan_to_null=True),
            "plays": np.diff(accounts.play_starts),
        }
    )
    judged = pl.col("shared_probability").is_not_null()
    verdict = pl.when(~judged).then(pl.lit(NOT_ENOUGH_DATA)).when(pl.col("people") > 1).then(pl.lit(SHARED))
    return table.with_columns(
        people=pl.when(judged).then("people"), verdict=verdict.otherwise(pl.lit(ONE_PERSON))
    ).select("account_id", "verdict", "people", "shared_probability", "plays")


def erased_accounts(snapshot: Snapshot, erased: Erased) -> Array:
    """Which accounts must not be shown. An erased one may come back, once the snapshot holds nothing from before."""
    erased_at, starts = erased.at(snapshot.names.accounts), snapshot.accounts.play_starts
    hidden, created = erased_at != NEVER, datetime.fromisoformat(snapshot.manifest["created"]).timestamp()
    for row in np.flatnonzero(hidden & (erased_at < 1000 * created)):
        hidden[row] = covers(erased_at[row], snapshot.past.time[starts[row] : starts[row + 1]]).any()
    return hidden


def people_table(snapshot: Snapshot, first: int = 0, end: int | None = None) -> pl.DataFrame:
    """A row for each person of the accounts in rows `first` to `end`, with their share and their top groups."""
    end = snapshot.names.accounts.size if end is None else end
    return pl.concat(_people(snapshot, start, min(start + CHUNK, end)) for start in range(first, end, CHUNK))


def _people(snapshot: Snapshot, first: int, end: int) -> pl.DataFrame:
    accounts, names, items = snapshot.accounts, snapshot.names, snapshot.items
    people_starts, tally_starts = (
        starts[first : end + 1] for starts in (accounts.people_starts, accounts.tally_starts)
    )
    account, tallies = first + owners_of(people_starts), snapshot.tallies.rows[tally_starts[0] : tally_starts[-1]]
    groups = tallies["key"] >= len(items.group)
    person = (people_starts - people_starts[0])[owners_of(tally_starts)[groups]] + tallies["person"][groups]
    group, plays = tallies["key"][groups] - len(items.group), tallies["plays"][groups]

    counts = np.bincount(person, minlength=len(account))
    top = group[np.lexsort((-plays, person))[places_of(starts_from(counts)) < TOP]]
    item = items.group_starts[top]  # an item with no artist or category is a group of its own
    labels = [
        column.take(rows).to_series().replace("", None)
        for column, rows in ((names.groups, top), (names.titles, item), (names.items, item))
    ]
    tops = pl.DataFrame({"row": np.repeat(np.arange(len(account)), np.minimum(counts, TOP))}).with_columns(
        top=pl.coalesce(labels)
    )
    totals = np.bincount(person, plays, len(account))
    table = pl.DataFrame(
        {
            "row": np.arange(len(account)),
            "account_id": names.accounts.take(account).to_series(),
            "person_id": person_ids(snapshot.people.rows["id"][people_starts[0] : people_starts[-1]]),
            "share": (totals / np.diff(accounts.play_starts[first : end + 1])[account - first]).round(3),
        }
    )
    return table.join(tops.group_by("row").agg("top"), "row", how="left", maintain_order="left").drop("row")


@dataclass(frozen=True)
class AccountReport:
    """One account's history as the trainer labelled it. It reads only that account's part of the snapshot."""

    snapshot: Snapshot
    row: int

    @classmethod
    def of(cls, snapshot: Snapshot, account_id: str) -> AccountReport:
        row = int(snapshot.accounts.lookup.rows(Texts.of([account_id]))[0])
        if row < 0:
            raise WhoplaysError(f"Snapshot {snapshot.version} has no account {account_id!r}.")
        return cls(snapshot, row)

    @property
    def people(self) -> pl.DataFrame:
        return people_table(self.snapshot, self.row, self.row + 1)

    @cached_property
    def plays(self) -> pl.DataFrame:
        """Session by session. `session` counts from 0, and `split` says why one began."""
        past = self.snapshot.past
        item, split, person = (column[self._plays] for column in (past.item, past.split, past.person))
        ids = np.append(self.snapshot.people.rows["id"][self._people], GUEST)
        return pl.DataFrame(
            {
                "session": np.cumsum(split > 0) - 1,
                "split": pl.Series(SPLITS, dtype=pl.String).gather(split),
                "timestamp": pl.Series(past.time[self._plays]).cast(PLAY_SCHEMA["timestamp"]),
                "person_id": person_ids(ids[person]),
                "confidence": past.confidence[self._plays],
            }
        ).hstack(describe_items(self.snapshot, item))

    def session_vectors(self) -> Array:
        """A row for each session of `plays`."""
        split = self.snapshot.past.split[self._plays]
        starts = np.append(np.flatnonzero(split), len(split))
        return session_vectors(self.snapshot.items.vectors, self.snapshot.past.item[self._plays], starts)

    def exemplars(self) -> tuple[Array, Array]:
        """The vector of each taste, and its owner's row of `people`."""
        starts = self.snapshot.people.exemplar_starts[self._people.start : self._people.stop + 1]
        return self.snapshot.people.exemplars[starts[0] : starts[-1]], owners_of(starts)

    @property
    def _plays(self) -> slice:
        return slice(*self.snapshot.accounts.play_starts[self.row : self.row + 2])

    @property
    def _people(self) -> slice:
        return slice(*self.snapshot.accounts.people_starts[self.row : self.row + 2])


def describe_items(snapshot: Snapshot, rows: Array) -> pl.DataFrame:
    """The id, title and group of each item row; null where the catalog had none."""
    names = snapshot.names
    columns = {
        "item_id": names.items.take(rows),
        "title": names.titles.take(rows),
        "group": names.groups.take(snapshot.items.group[rows]),
    }
    return pl.DataFrame({name: column.to_series().replace("", None) for name, column in columns.items()})
