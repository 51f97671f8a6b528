"""The engine with its states kept in memory: the worker's answers, without Kafka."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from typing import Any

import msgspec
import polars as pl

from whoplays.decoding import Decoder
from whoplays.engine import Engine, Step
from whoplays.errors import WhoplaysError
from whoplays.frames import checked_plays
from whoplays.messages import Assignment
from whoplays.plays import Plays
from whoplays.settings import EngineSettings
from whoplays.snapshot import Snapshot
from whoplays.texts import Texts

BATCH = 50_000


class Assigner:
    """Answers plays in the order given, and carries each account's sessions from one call to the next."""

    def __init__(
        self, snapshot: Snapshot, settings: EngineSettings | None = None, withdrawn: Sequence[str] = ()
    ) -> None:
        self.engine, self._decoder = Engine(snapshot, settings, withdrawn), Decoder()
        self._states: dict[bytes, bytes] = {}
        self._memories: dict[bytes, bytes] = {}

    def assign(self, plays: Any) -> pl.DataFrame:
        """One assignment for each row of a polars, pandas or Arrow table of plays."""
        plays, frames, threads = checked_plays(plays), [], pl.thread_pool_size()
        # Batches must be stepped in turn, but their lists can be made meanwhile.
        with ThreadPoolExecutor(threads) as pool:
            waiting: deque[Future[pl.DataFrame]] = deque()
            for start in range(0, max(len(plays), 1), BATCH):
                waiting.append(pool.submit(self.step(Plays.from_frame(plays.slice(start, BATCH))).assignments.to_frame))
                if len(waiting) > threads:
                    frames.append(waiting.popleft().result())
            return pl.concat([*frames, *(frame.result() for frame in waiting)])

    def assign_one(
        self,
        account_id: str | int,
        item_id: str | int,
        timestamp: datetime | str | float,
        event_id: str | int | None = None,
        device_id: str | int | None = None,
    ) -> Assignment:
        """The assignment of one play, whose fields are as on Kafka."""
        when = timestamp.isoformat() if isinstance(timestamp, datetime) else timestamp
        play = {
            "account_id": account_id,
            "item_id": item_id,
            "timestamp": when,
            "event_id": event_id,
            "device_id": device_id,
        }
        decoded = self._decoder.decode([msgspec.json.encode(play)])
        if decoded.rejects:
            raise WhoplaysError(f"That is not a play: {decoded.rejects[0]}.")
        return msgspec.json.decode(self.step(decoded.plays).assignments.to_json().text(0), type=Assignment)

    def step(self, plays: Plays) -> Step:
        accounts = plays.accounts[0].to_bytes()
        states, memories = (
            Texts.of([kept.get(name, b"") for name in accounts]) for kept in (self._states, self._memories)
        )
        step = self.engine.step(plays, states, memories)
        self._states.update(zip(accounts, step.states.to_bytes()))
        self._memories.update((name, memory) for name, memory in zip(accounts, step.memories.to_bytes()) if memory)
        return step
