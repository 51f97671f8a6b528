"""From plays and a catalog to a snapshot. The paper's method is a choice of stages, not a second pipeline."""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from batch_trainer.assembly import Identities, account_parts, links_of
from batch_trainer.finding import label_history
from batch_trainer.history import History, encode, first_copies
from batch_trainer.identities import give_ids
from batch_trainer.items import ItemTable, item_table, rows_of
from batch_trainer.labels import Labels
from batch_trainer.neighbours import ItemIndex
from batch_trainer.paper import MOST_PEOPLE
from batch_trainer.rehearsal import first_weights, rehearse
from batch_trainer.settings import TrainSettings
from batch_trainer.spread import Spread, on_processes
from batch_trainer.tastes import find_tastes
from batch_trainer.topics import Topics, find_topics
from batch_trainer.vectors import item_vectors
from whoplays.compiled import Array
from whoplays.engine.columns import person_ids
from whoplays.engine.sessions import session_keys
from whoplays.errors import WhoplaysError
from whoplays.frames import checked_plays
from whoplays.keys import Lookup, hexadecimal
from whoplays.plays import Plays
from whoplays.ragged import owners_of, runs_of
from whoplays.snapshot import Snapshot
from whoplays.snapshot.parts import GUEST, MAX_PEOPLE, Items, Names
from whoplays.texts import Texts

STAGES = ("sessions", "item vectors", "people", "profiles", "rehearsal")
Progress = Callable[[str, float], None]  # a stage, and the share of it that is done


@dataclass(frozen=True)
class Training:
    snapshot: Snapshot
    _plays: pl.DataFrame
    _copies: Array
    _labels: Labels

    @cached_property
    def labels(self) -> pl.DataFrame:
        """`event_id`, `account_id`, `session_id` and `person_id` for every play, in the plays' order."""
        plays, labels = Plays.from_frame(self._plays), self._labels
        place = np.empty(len(plays), np.int32)
        place[labels.history.source] = np.arange(len(labels.history))
        place = place[self._copies]
        sessions = session_keys(plays.take(labels.history.source[labels.session_starts[:-1]]))
        return pl.DataFrame(
            {
                "event_id": plays.event_id.to_series(),
                "account_id": self._plays["account_id"],
                "session_id": hexadecimal(sessions).to_series().gather(owners_of(labels.session_starts)[place]),
                "person_id": person_ids(np.append(self.snapshot.people.rows["id"], GUEST)).gather(labels.row[place]),
            }
        )


def train(
    plays: Any,
    catalog: Any = None,
    settings: TrainSettings | None = None,
    previous: Snapshot | None = None,
    *,
    people: Mapping[str, int] | None = None,
    kept: Sequence[Snapshot] = (),
    spread: Spread = on_processes,
    progress: Progress = lambda stage, done: None,
) -> Training:
    """Train on a polars, pandas or Arrow table of plays, and perhaps one of items.

    People keep the ids that they have in `previous`, and no id of a `kept` snapshot is given to anyone else.
    `people` is the number of people of the accounts for which it is known.
    """
    settings, began = (settings or TrainSettings()).resolved(), time.monotonic()
    plays, catalog = checked_plays(plays), None if catalog is None else pl.DataFrame(catalog)
    if plays.is_empty():
        raise WhoplaysError("There are no plays to train on.")
    progress("sessions", 0)
    copies = first_copies(plays)
    distinct = copies == np.arange(len(plays))
    table = item_table(plays if distinct.all() else plays.filter(distinct), catalog, settings.group_by)
    history = encode(plays, np.flatnonzero(distinct).astype(np.int32), table.ids, settings.timeout)
    counts = _known_counts(people or {}, history, MOST_PEOPLE if settings.method == "paper" else MAX_PEOPLE)

    progress("item vectors", 0)
    vectors = item_vectors(history, table, settings, partial(progress, "item vectors"))
    progress("people", 0)
    with ThreadPoolExecutor(1) as aside:
        indexing = aside.submit(ItemIndex, table, vectors, settings.min_plays, settings.seed)
        topics = find_topics(table, vectors, settings)
        labels, exemplars = label_history(
            history, table.group, vectors, counts, settings, spread, partial(progress, "people")
        )
        index = indexing.result()

    progress("profiles", 0)
    names, items = _item_parts(table, history, vectors, topics)
    ids, next_person, former = give_ids(labels, items, previous, kept)
    tastes = (
        find_tastes(labels, vectors, settings, spread) if exemplars is None else (np.arange(len(ids) + 1), exemplars)
    )
    now = datetime.now(UTC)
    version = f"{now:%Y%m%dT%H%M%S}{now.microsecond // 1000:03}-{secrets.token_hex(2)}"
    snapshot = Snapshot(
        manifest={"version": version, "created": now.isoformat(), "settings": asdict(settings)},
        index=index.to_bytes(),
        names=names,
        items=items,
        links=links_of(history, items, index.neighbours()),
        former=former,
        weights=first_weights(),
        **account_parts(labels, items, Identities(ids, next_person), tastes, index, settings),
    )
    if settings.method != "paper":
        progress("rehearsal", 0)
        snapshot = replace(snapshot, weights=rehearse(snapshot, labels, index, settings, spread))
    if not all(np.isfinite(part).all() for part in (vectors.sum(0), tastes[1].sum(0), *snapshot.weights)):
        raise WhoplaysError("Training diverged. Try a lower --learning-rate.")
    snapshot.manifest["summary"] = _summary(labels, table, topics, len(plays), time.monotonic() - began)
    return Training(snapshot, plays, copies, labels)


def _known_counts(people: Mapping[str, int], history: History, most: int) -> Array:
    for account, count in people.items():
        if not 1 <= count <= most:
            raise WhoplaysError(f"Account {account!r} is given {count} people; this method takes from 1 to {most}.")
    given = pl.Series(list(people), dtype=pl.String), pl.Series(list(people.values()), dtype=pl.Int32)
    return np.maximum(rows_of(history.account_ids, *given), 0)


def _item_parts(table: ItemTable, history: History, vectors: Array, topics: Topics) -> tuple[Names, Items]:
    names = Names(
        *(
            Texts.of(column)
            for column in (table.ids, table.titles, table.group_names, topics.names, history.account_ids)
        )
    )
    starts = runs_of(table.group)
    group_plays = np.add.reduceat(table.plays, starts[:-1])
    return names, Items(
        Lookup.of(names.items), table.group, table.plays, vectors, topics.topic, topics.centres, starts, group_plays
    )


def _summary(labels: Labels, table: ItemTable, topics: Topics, given: int, seconds: float) -> dict[str, object]:
    return {
        "plays": len(labels.history),
        "repeated_plays": given - len(labels.history),
        "sessions": len(labels.session_starts) - 1,
        "accounts": len(labels.shared),
        "shared_accounts": int((np.diff(labels.people_starts) > 1).sum()),
        "accounts_with_too_little_data": int(np.isnan(labels.shared).sum()),
        "people": labels.people,
        "items": len(table),
        "grouped_by": table.group_column,
        "topics": len(topics.names),
        "seconds": round(seconds, 1),
    }
