"""The engine: (snapshot, account states, plays) to (assignments, new states).

It reads no clock and does no I/O, and an account's answers depend on its own plays alone, however they are batched.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whoplays.compiled import Array
from whoplays.engine import evidence, memory, state
from whoplays.engine.assign import assign
from whoplays.engine.batch import ANSWER, REQUEST, Batch, Model, Output, Rules
from whoplays.engine.recommend import Lists, Sources, recommend
from whoplays.engine.recording import Closed, Work, report_open
from whoplays.engine.results import Assignments, Sessions
from whoplays.engine.sessions import Window
from whoplays.errors import WhoplaysError
from whoplays.keys import find_all, keys_of
from whoplays.plays import Plays
from whoplays.ragged import by_owner
from whoplays.settings import EngineSettings
from whoplays.snapshot import Snapshot
from whoplays.snapshot.parts import MAX_PEOPLE
from whoplays.texts import Texts


@dataclass(frozen=True)
class Step:
    """`states` and `memories` are aligned with `Plays.accounts`. An empty memory means that it is unchanged."""

    assignments: Assignments
    sessions: Sessions
    states: Texts
    memories: Texts
    # What the trainer and the reports learn from.
    requests: Array
    memory: Array
    features: Array


class Engine:
    def __init__(
        self,
        snapshot: Snapshot,
        settings: EngineSettings | None = None,
        withdrawn: Sequence[str] = (),
    ) -> None:
        """`withdrawn` items are never recommended."""
        self.snapshot = snapshot
        self.settings = settings = settings or EngineSettings()
        paper = snapshot.method == "paper"
        if paper and settings.split == "handover":
            raise WhoplaysError("A paper model cannot tell a handover. Train with the default method, or drop --split.")
        self._rules = Rules(
            snapshot=int(keys_of(Texts.of([snapshot.version]))[0]),
            total_plays=int(snapshot.items.group_plays.sum(dtype=np.float64)),
            timeout=round(snapshot.timeout * 1000),
            paper=paper,
            handovers=settings.split in ("auto", "handover"),
            cutoff=np.inf if settings.cutoff is None else float(settings.cutoff),
            rho=settings.rho,
            list_every=settings.recommend_every if settings.recommendations else 0,
        )
        weights = snapshot.weights
        self._model = Model(
            snapshot.items, snapshot.accounts, snapshot.people, snapshot.tallies, weights.evidence, weights.calibration
        )
        rows = snapshot.items.lookup.rows(Texts.of(list(withdrawn)))
        barred = np.zeros(len(snapshot.items.group) if len(rows) else 0, bool)
        barred[rows[rows >= 0]] = True
        self._sources = Sources.of(snapshot, barred, settings.only_new)

    def step(self, plays: Plays, states: Texts, memories: Texts, traced: bool = False) -> Step:
        """Answer the plays. `states` and `memories` are aligned with `plays.accounts`, and empty where there is none.

        If `traced`, the step keeps every play's evidence.
        """
        accounts, owners = plays.accounts
        if not states.size == memories.size == accounts.size:
            raise ValueError("There must be one state and one memory for each account of the plays.")
        order, starts = by_owner(owners, accounts.size)
        events, items, states = keys_of(plays.event_id), keys_of(plays.item_id), _checked(states)
        rows = find_all(self.snapshot.items.lookup, items)
        batch = Batch(
            keys_of(accounts), starts, order, events, items, rows, plays.timestamp, plays.device_id, states, memories
        )

        grown = len(states.used) + len(plays) * state.MAX_GROWTH + len(plays.device_id.used)
        remembered = len(memories.used) // memory.PLAY_BYTES + len(states.used) // state.RECENT.itemsize + len(plays)
        out = Output(
            answers=np.zeros(len(plays), ANSWER),
            requests=np.empty(len(plays), REQUEST),
            states=_room(grown, accounts.size),
            memories=_room(remembered * memory.PLAY_BYTES + accounts.size * memory.MARK_BYTES, accounts.size),
            features=np.zeros((len(plays) if traced else 1, MAX_PEOPLE, len(evidence.FEATURES)), np.float32),
        )
        pool, room = memory.Pool.of(remembered), evidence.Room.of(self.snapshot.items.vectors.shape[1])
        closed = Closed.of(grown // state.SESSION.itemsize, grown)
        asked = assign(
            self._model, self._rules, batch, out, Work(state.State.blank(), Window.blank(), pool, closed), room
        )
        requests = out.requests[:asked]
        assignments = Assignments(
            self.snapshot, plays, out.answers, requests["play"], lambda: self.recommend(requests, pool.columns).items
        )
        states, memories = _filled(out.states), _filled(out.memories)
        return Step(assignments, Sessions(accounts, closed), states, memories, requests, pool.columns, out.features)

    def recommend(self, requests: Array, remembered: Array, traced: bool = False) -> Lists:
        """A list for each request. If `traced`, every list's candidates and features are kept."""
        lists = Lists.of(len(requests), self.settings.recommendations, traced)
        recommend(self._sources, requests, remembered, lists)
        return lists

    def close_idle(self, accounts: Texts, states: Texts) -> tuple[Sessions, Texts]:
        """The summaries of these accounts' open sessions, and their states marked so. No later answer changes."""
        states = _checked(states)
        closed = Closed.of(len(states.used) // state.SESSION.itemsize, len(states.used))
        report_open(states, state.State.blank(), closed)
        return Sessions(accounts, closed), _filled(states)


def _room(size: int, rows: int) -> Texts:
    return Texts(np.empty(size, np.uint8), np.zeros(rows + 1, np.int64))


def _filled(texts: Texts) -> Texts:
    return Texts.over(texts.data[: texts.offsets[-1]], texts.offsets)


def _checked(states: Texts) -> Texts:
    """A writable copy of states that are all in this release's format."""
    formats = states.data[states.offsets[:-1][states.lengths > 0]]
    if (formats != state.FORMAT).any():
        raise WhoplaysError(f"An account's state has format {formats.max()}, not {state.FORMAT}. Upgrade whoplays.")
    return Texts(states.used.copy(), states.offsets - states.offsets[0])
