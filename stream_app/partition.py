"""One partition's work: answers its plays exactly once in effect, and tidies its accounts' states."""

import time
from collections import deque
from dataclasses import replace

import numpy as np

from stream_app import metrics, store
from stream_app.batches import Arrival, Horizon
from stream_app.model_watch import ModelWatch
from stream_app.progress import Progress, Promise, Rules
from stream_app.records import RecordBatch, record_batches
from stream_app.states import Accounts, States
from whoplays.compiled import Array
from whoplays.models.erased import covers
from whoplays.texts import Texts

_SAVE_SECONDS, _SAVE_RECORDS = 1.0, 4096
_SWEEP_SECONDS, _SWEEP_LEAST = 300, 500  # a round of all states takes at most this long, at no fewer than this a second


class Partition:
    def __init__(self, number: int, states: States, progress: Progress, model: ModelWatch) -> None:
        self.number, self.states, self._model = number, states, model
        self._progress = progress  # as the changelog has it, or soon will
        self.offsets, self._origins = list(progress.offsets), np.array(progress.origins)
        self._inherited = deque(progress.promises)
        self._waiting: list[Arrival] = []
        # The partitions' chores fall due at different moments, so that no answer waits behind them all.
        self._saved_at = self._swept_at = time.monotonic() - number * 0.618 % 1
        self._goal: list[Horizon] = []
        self._caught_up_to = 0.0  # every play that Kafka had by this time has been answered

    def plan(self, arrivals: list[Arrival]) -> tuple[list[tuple[Arrival, Rules]], list[RecordBatch]]:
        """The steps to take now, and the changelog record that must be written before their answers are sent."""
        self._waiting += arrivals
        steps = self._keep_promises()
        if self._inherited or not self._waiting:
            return steps, []
        rules = self._model.rules
        for arrival in self._waiting:
            self._progress.promise(Promise(arrival.source, arrival.end, rules))
            steps.append((arrival, rules))
        self._waiting = []
        return steps, record_batches(Texts.of_bytes([store.PROGRESS_KEY]), Texts.of_bytes([self._progress.to_bytes()]))

    def _keep_promises(self) -> list[tuple[Arrival, Rules]]:
        """The steps that this partition's last owner promised, as far as their plays have arrived."""
        steps, reached = [], list(self.offsets)
        while self._inherited:
            promise = self._inherited[0]
            if reached[promise.source] >= promise.end:
                self._inherited.popleft()
                continue
            at = next((at for at, each in enumerate(self._waiting) if each.source == promise.source), None)
            if at is None:
                break
            arrival = self._waiting.pop(at)
            if arrival.end > promise.end:
                self._waiting.insert(at, arrival.take(arrival.offsets >= promise.end))
                arrival = replace(arrival.take(arrival.offsets < promise.end), end=promise.end)
            steps.append((arrival, promise.rules))
            reached[promise.source] = arrival.end
        return steps

    def load(self, arrival: Arrival) -> tuple[Arrival, Accounts]:
        """Begin a step: the plays that are not in the states yet, and their accounts' states."""
        if arrival.origins is not None:
            arrival = arrival.take(self._first_seen(arrival.origins))
        return self._load(arrival)

    def finish(self, arrival: Arrival, accounts: Accounts, memories: Texts) -> None:
        """End a step, with the states and memories that the engine gave."""
        headers, now = accounts.headers, int(1000 * time.time())
        headers["earliest"][headers["played"] == 0] = now
        np.minimum.at(headers["earliest"], arrival.plays.accounts[1], arrival.plays.timestamp)
        headers["open"], headers["played"], headers["offsets"][:, arrival.source] = True, now, arrival.end
        self.states.put(accounts, memories)
        self.offsets[arrival.source] = arrival.end

    def _first_seen(self, origins: Array) -> Array:
        """Which forwarded plays are new. A forwarder that starts again repeats itself, but keeps its order."""
        new = np.zeros(len(origins), bool)
        for origin in np.unique(origins[:, 0]).tolist():
            rows = np.flatnonzero(origins[:, 0] == origin)
            reached = np.maximum.accumulate(np.append(self._origins[origin], origins[rows, 1] + 1))
            new[rows], self._origins[origin] = origins[rows, 1] >= reached[:-1], reached[-1]
        return new

    def _load(self, arrival: Arrival) -> tuple[Arrival, Accounts]:
        ids, owners = arrival.plays.accounts
        accounts, erased_at = self.states.get(ids.to_bytes()), self._model.erased_at(ids)
        if self._forget(accounts, accounts.headers["earliest"] <= erased_at):
            accounts = self.states.get(accounts.keys)
        erased = covers(erased_at[owners], arrival.plays.timestamp)
        # A crash while saving leaves some states ahead of the progress. Their answers were sent before they were.
        wanted = ~erased & (arrival.offsets >= accounts.headers["offsets"][owners, arrival.source])
        metrics.ERASED_PLAYS.inc(int(erased.sum()))
        return (arrival, accounts) if wanted.all() else self._load(arrival.take(wanted))

    def _forget(self, accounts: Accounts, chosen: Array) -> int:
        rows = np.flatnonzero(chosen & (accounts.headers["played"] > 0)).tolist()
        self.states.delete([accounts.keys[row] for row in rows])
        return len(rows)

    def note_horizons(self, horizons: list[Horizon]) -> None:
        """Idleness is judged by how far this worker has caught up, lest a backlog's sessions be closed early."""
        if self._goal and all(offset >= goal.end for offset, goal in zip(self.offsets, self._goal)):
            self._caught_up_to, self._goal = min(goal.seen for goal in self._goal), []
        self._goal = self._goal or horizons

    def sweep(self, expire_seconds: float) -> tuple[Texts, Texts] | None:
        """Look at the next few states: erase, expire and close. Returns the closed sessions' accounts and summaries."""
        elapsed = time.monotonic() - self._swept_at
        if elapsed < 0.25 or self._inherited:
            return None
        self._swept_at += elapsed
        self.states.purge()
        engine = self._model.engine(self._model.rules)
        rate = max(_SWEEP_LEAST, self.states.estimated_size / min(_SWEEP_SECONDS, engine.snapshot.timeout / 4))
        accounts = self.states.scan(int(rate * min(elapsed, 1)))
        ids, headers = Texts.of_bytes(accounts.keys), accounts.headers
        idle = self._caught_up_to - headers["played"] / 1000
        erased = headers["earliest"] <= self._model.erased_at(ids)
        metrics.FORGOTTEN.labels("erased").inc(self._forget(accounts, erased))
        expired = ~erased & ~headers["open"] & (idle > expire_seconds)
        metrics.FORGOTTEN.labels("expired").inc(self._forget(accounts, expired))
        rows = np.flatnonzero(~erased & headers["open"] & (idle > engine.snapshot.timeout))
        if not len(rows):
            return None
        sessions, states = engine.close_idle(ids.take(rows), accounts.states.take(rows))
        headers["open"] = False
        self.states.put(Accounts([accounts.keys[row] for row in rows.tolist()], headers[rows], states))
        return sessions.account_id, sessions.to_json()

    def start_saving(self, now: bool = False) -> list[RecordBatch]:
        """The changelog records of a checkpoint, if one is due. Every planned step must have been taken."""
        due = now or self.states.unsaved >= _SAVE_RECORDS or time.monotonic() - self._saved_at >= _SAVE_SECONDS
        if not (due and (self.states.unsaved or self.offsets != self._progress.offsets)):
            return []
        self._saved_at += (time.monotonic() - self._saved_at) // _SAVE_SECONDS * _SAVE_SECONDS
        self._progress = Progress(
            list(self.offsets), self._origins.tolist(), list(self._inherited), self._progress.lineage
        )
        return self.states.start_saving(self._progress.to_bytes())
