"""The engine with its states kept in memory: the worker's answers, without Kafka."""

from collections.abc import Iterator, Sequence

import joblib
import polars as pl

from whoplays.engine import Engine, Step
from whoplays.plays import Plays
from whoplays.settings import EngineSettings
from whoplays.snapshot import Snapshot
from whoplays.texts import Texts

BATCH = 100_000


class Assigner:
    """Answers plays in the order given, and carries each account's sessions from one call to the next."""

    def __init__(
        self, snapshot: Snapshot, settings: EngineSettings | None = None, withdrawn: Sequence[str] = ()
    ) -> None:
        self.engine = Engine(snapshot, settings, withdrawn, threads=joblib.cpu_count())
        self._states: dict[bytes, bytes] = {}
        self._memories: dict[bytes, bytes] = {}

    def assign(self, plays: pl.DataFrame) -> pl.DataFrame:
        """One assignment for each play."""
        return pl.concat(step.assignments.to_frame() for step in self.steps(plays))

    def steps(self, plays: pl.DataFrame) -> Iterator[Step]:
        """Batch by batch, for a frame of `PLAY_SCHEMA` that is too large to answer at once."""
        for start in range(0, max(len(plays), 1), BATCH):
            yield self.step(Plays.from_frame(plays.slice(start, BATCH)))

    def step(self, plays: Plays) -> Step:
        accounts = plays.accounts[0].to_bytes()
        states, memories = (
            Texts.of([kept.get(name, b"") for name in accounts]) for kept in (self._states, self._memories)
        )
        step = self.engine.step(plays, states, memories)
        self._states.update(zip(accounts, step.states.to_bytes()))
        self._memories.update((name, memory) for name, memory in zip(accounts, step.memories.to_bytes()) if memory)
        return step
