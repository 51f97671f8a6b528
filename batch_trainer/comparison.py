"""Is a new snapshot much worse than the current one on recent plays?

Both are asked to recommend the next item through the same sessions: the newest that each was trained on. The current
one's expose a history that is wrong or cut short, and the new one's a model that has not learned. A snapshot would
win merely by remembering a session, so both are first rebuilt without it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from batch_trainer.assembly import counted, links_of
from batch_trainer.aurec import aurec_lists
from batch_trainer.history import History
from batch_trainer.labels import Labels
from batch_trainer.settings import TrainSettings
from batch_trainer.tallies import count_tallies
from whoplays.compiled import Array
from whoplays.engine import Engine
from whoplays.engine.state import FIRST, TIMEOUT
from whoplays.keys import hexadecimal
from whoplays.models.scrubbing import with_accounts
from whoplays.plays import Plays
from whoplays.ragged import changes, owners_of, runs_of
from whoplays.settings import EngineSettings
from whoplays.snapshot import Snapshot
from whoplays.snapshot.parts import Past
from whoplays.texts import Texts

MOST_PLAYS, ACCOUNT_PLAYS, ACCOUNT_SHARE = 20_000, 200, 0.15  # in a trial; of one account, as a number and a share
WORSE, STANDARD_ERRORS = 0.7, 3.0
STALE_MS = 30 * 86_400_000  # plays this long before the new history begins are not recent


@dataclass(frozen=True)
class Trial:
    """Scores are the mean reciprocal rank of the next item; `error` is the standard error of their difference."""

    whose: str
    plays: int
    current: float
    new: float
    error: float

    @property
    def much_worse(self) -> bool:
        return self.new < WORSE * self.current and self.current - self.new > STANDARD_ERRORS * self.error

    def __str__(self) -> str:
        return (
            f"On {self.plays:,} recent plays of the {self.whose} history, hidden from both, the new snapshot scores "
            f"{self.new:.3f} and the current one {self.current:.3f} (mean reciprocal rank of the next item)."
        )


def compare(current: Snapshot, new: Snapshot) -> Iterator[Trial]:
    """Up to two trials. One with fewer than two sessions to judge by is left out."""
    for whose, source, since in (("current", current, int(new.past.time.min()) - STALE_MS), ("new", new, 0)):
        plays, session = _newest_sessions(source, since)
        asked = np.flatnonzero(~changes(session)[1:]) if len(session) else session
        if len(np.unique(session[asked])) < 2:
            continue
        old, fresh = (_reciprocal_ranks(_blind_to(plays, snapshot), plays, asked) for snapshot in (current, new))
        # Plays of one session succeed and fail together, so the error is taken over sessions.
        lead = old - fresh
        error = np.linalg.norm(np.bincount(session[asked], lead - lead.mean())) / len(asked)
        yield Trial(whose, len(asked), float(old.mean()), float(fresh.mean()), float(error))


def _newest_sessions(snapshot: Snapshot, since: int) -> tuple[Plays, Array]:
    """The last plays of the accounts that played last, by account, and the session of each."""
    history, until = _labels(snapshot).history, snapshot.accounts.until
    dated = (history.time >= since) & (history.time // 1000 <= until[history.account])
    history = history.where(dated)
    starts = history.account_starts
    wanted = np.minimum(np.ceil(ACCOUNT_SHARE * np.diff(starts)), ACCOUNT_PLAYS)
    latest_first = np.argsort(-until, kind="stable")
    wanted[latest_first[np.cumsum(wanted[latest_first]) > MOST_PLAYS]] = 0
    history = history.where(np.arange(len(history)) >= (starts[1:] - wanted)[history.account])
    names, rows = snapshot.names, np.arange(len(history))
    accounts, items = names.accounts.take(history.account), names.items.take(history.item)
    # Sessions may overlap in time; on a device each, they stay apart.
    devices = hexadecimal(history.session.astype(np.int64))
    return Plays.of(hexadecimal(rows), accounts, items, history.time, devices), history.session


def _blind_to(plays: Plays, snapshot: Snapshot) -> Snapshot:
    """The snapshot of these plays' accounts, with all that it counts counted again without the plays' stretch of time.

    Item vectors and weights stay: they sum up everyone, and cannot recall one session.
    """
    firsts = runs_of(plays.accounts[1])[:-1]
    rows = snapshot.accounts.lookup.rows(plays.accounts[0])
    begins, ends = np.zeros((2, snapshot.names.accounts.size + 1), np.int64)  # the last place takes unknown accounts
    begins[rows] = np.minimum.reduceat(plays.timestamp, firsts)
    ends[rows] = np.maximum.reduceat(plays.timestamp, firsts) + 1

    def outside(history: History, tried: Array | slice) -> Array:
        return (history.time < begins[:-1][tried][history.account]) | (
            history.time >= ends[:-1][tried][history.account]
        )

    everyone = _labels(snapshot).history
    everyone = everyone.where(outside(everyone, slice(None)))
    items = counted(snapshot.items, everyone) if len(everyone) else snapshot.items
    links = links_of(everyone, items, (snapshot.links.neighbour_starts, snapshot.links.neighbours))

    snapshot = with_accounts(snapshot, ends[:-1] > 0)
    labels = _labels(snapshot)
    left = outside(labels.history, ends[:-1] > 0)
    labels, past = labels.where(left), Past(*(column[left] for column in snapshot.past))
    tally_starts, tallies = count_tallies(labels, items.group)
    if snapshot.method == "paper" and len(labels.history):
        list_starts, lists = aurec_lists(labels, items.plays, TrainSettings(**snapshot.manifest["settings"]))
    else:  # the standing lists were drawn from the hidden plays too
        list_starts, lists = np.zeros_like(snapshot.people.list_starts), snapshot.people.lists[:0]
    accounts = snapshot.accounts._replace(play_starts=labels.history.account_starts, tally_starts=tally_starts)
    people = snapshot.people._replace(list_starts=list_starts, lists=lists)
    return replace(snapshot, items=items, links=links, accounts=accounts, people=people, tallies=tallies, past=past)


def _labels(snapshot: Snapshot) -> Labels:
    """The labelled history that a snapshot holds. It has no devices."""
    accounts, past = snapshot.accounts, snapshot.past
    none = np.broadcast_to(np.int32(-1), len(past.item))
    history = History(
        account_ids=snapshot.names.accounts.to_series(),
        account_starts=accounts.play_starts,
        device_keys=np.zeros(0, np.int64),
        account=owners_of(accounts.play_starts),
        item=past.item,
        time=past.time,
        device=none,
        session=np.cumsum((past.split == FIRST) | (past.split == TIMEOUT), dtype=np.int32) - 1,
        source=none,
    )
    certainty = snapshot.people.rows["certainty"]
    return Labels(history, past.person, past.confidence, accounts.people_starts, certainty, accounts.shared)


def _reciprocal_ranks(snapshot: Snapshot, plays: Plays, asked: Array) -> Array:
    """Of the play after each of the `asked`, in the list that came with it; 0 where it is not there."""
    blank = Texts.of([b""] * plays.accounts[0].size)
    answers = Engine(snapshot, EngineSettings(recommend_every=1)).step(plays, blank, blank).assignments.to_frame()
    pairs = answers.select("recommendations", next=pl.col("item_id").shift(-1))[asked].with_row_index()
    offers = pairs.explode("recommendations").with_columns(rank=pl.int_range(1, pl.len() + 1).over("index"))
    hits = offers.filter(pl.col("recommendations") == pl.col("next"))
    return np.bincount(hits["index"].to_numpy(), 1 / hits["rank"].to_numpy(), len(asked))
