"""Watches the broker: its offsets always, and the latest assignments while somebody is looking at them."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import msgspec
from kafka import KafkaAdminClient, TopicPartition

from stream_app.connection import connected
from stream_app.reader import Messages, Reader, reading
from stream_app.records import partitions_of
from stream_app.settings import KafkaSettings
from whoplays.errors import WhoplaysError
from whoplays.messages import Assignment, Reject
from whoplays.texts import Texts
from whoplays_tools.dashboard.health import Health, Offsets

KEPT_ASSIGNMENTS = 20_000
# When a partition is further ahead than this, skip: the page is a window, and must not cost what a worker does.
MAX_BEHIND, MAX_BEHIND_FOLLOWED = 1_000, 50_000
FOLLOWED_ACCOUNTS, KEPT_OF_FOLLOWED = 16, 100
_SHOWN_REJECTS = 5
_LOOKING_SECONDS = 10
_SILENT_SECONDS = 10


class Stream:
    """It joins no consumer group, creates no Kafka topic and writes nothing."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka, self._health = kafka, Health()
        self._assignments: deque[tuple[bytes | None, bytes | None]] = deque(maxlen=KEPT_ASSIGNMENTS)
        # Kept apart, since on a busy stream the others would push an account's plays out within a second.
        self._followed: dict[bytes | None, deque[bytes | None]] = {}
        self._lock = threading.Lock()
        self._rejects: deque[bytes | None] = deque(maxlen=_SHOWN_REJECTS)
        self._problem: str | None = None
        self._heard, self._looked, self._skipped = time.monotonic(), -math.inf, -math.inf

    def watch(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._watch(stop)
            except Exception as error:  # whatever the client raises, the page must say so and the watch go on
                self._problem = str(error) if isinstance(error, WhoplaysError) else repr(error)
                stop.wait(2)

    def health(self) -> dict[str, Any]:
        silent = time.monotonic() - self._heard
        if self._problem or silent > _SILENT_SECONDS:
            return {"state": "unreachable", "problem": self._problem or f"Kafka has not answered for {silent:.0f} s."}
        rejects = _decoded(reversed(list(self._rejects)), Reject)
        # Never the message itself, which may be an erased account's.
        reasons = [{"reason": one.reason, "partition": one.partition, "offset": one.offset} for one in rejects]
        return self._health.summary() | {"reasons": reasons}

    def latest(self, account: str | None = None) -> Iterator[Assignment]:
        """Assignments, of one account or of all, the newest first."""
        self._looked = time.monotonic()
        with self._lock:
            values = self._follow(account.encode()) if account else (value for _, value in self._assignments)
            return _decoded(reversed(list(values)), Assignment)

    @property
    def is_sampling(self) -> bool:
        return time.monotonic() - self._skipped < _LOOKING_SECONDS

    def _follow(self, key: bytes) -> deque[bytes | None]:
        earlier = (value for of, value in self._assignments if of == key)
        self._followed[key] = self._followed.pop(key) if key in self._followed else deque(earlier, KEPT_OF_FOLLOWED)
        if len(self._followed) > FOLLOWED_ACCOUNTS:
            del self._followed[next(iter(self._followed))]
        return self._followed[key]

    def _keep(self, messages: Messages) -> None:
        with self._lock:
            self._assignments.extend(arrived := list(zip(messages.keys, messages.values)))
            for key, value in arrived:
                if key in self._followed:
                    self._followed[key].append(value)

    def _watch(self, stop: threading.Event) -> None:
        kafka = self._kafka
        with ExitStack() as stack:
            admin = stack.enter_context(connected(KafkaAdminClient, kafka))
            topics = (kafka.plays_topic, kafka.forwarded, kafka.assignments_topic, kafka.rejected_topic)
            plays, forwarded, answers, rejects = (stack.enter_context(reading(kafka, topic)) for topic in topics)
            self._rejects.clear()
            was_looking, due = False, 0.0
            while not stop.is_set():
                looking = time.monotonic() - self._looked < _LOOKING_SECONDS
                if time.monotonic() >= due or (looking and not was_looking):
                    due = time.monotonic() + 1
                    self._health.add(self._offsets(admin, plays, forwarded, answers, rejects))
                    self._problem, self._heard = None, time.monotonic()
                    _skip_ahead(rejects, _SHOWN_REJECTS)
                    self._rejects.extend(value for messages in rejects.poll(0) for value in messages.values)
                    followed = list(self._followed) if was_looking else []
                    if looking and _skip_ahead(answers, MAX_BEHIND, followed) and was_looking:
                        self._skipped = time.monotonic()
                arrived = answers.poll(0.1) if looking else []
                for messages in arrived:
                    self._keep(messages)
                was_looking = looking
                stop.wait(0.01 if arrived else 0.1)

    def _offsets(self, admin: Any, plays: Reader, forwarded: Reader, answers: Reader, rejects: Reader) -> Offsets:
        kafka = self._kafka
        ends = {kafka.plays_topic: plays.ends(), kafka.forwarded: forwarded.ends()}
        firsts = {kafka.plays_topic: plays.beginnings(), kafka.forwarded: forwarded.beginnings()}
        partitions = [TopicPartition(topic, number) for topic in ends for number in ends[topic]]
        found = admin.list_group_offsets({kafka.group: partitions})[kafka.group]
        committed = {
            partition: max(found[partition].offset, 0) if partition in found else 0 for partition in partitions
        }
        lag = sum(
            max(0, ends[topic][number] - max(offset, firsts[topic][number]))
            for (topic, number), offset in committed.items()
        )
        rejected = sum(rejects.ends().values())
        return Offsets(
            seconds=time.monotonic(),
            plays=sum(ends[kafka.plays_topic].values()),
            answers=sum(answers.ends().values()),
            rejects=rejected,
            rejects_kept=rejected - sum(rejects.beginnings().values()),
            committed=sum(committed.values()),
            lag=lag,
        )


def _skip_ahead(reader: Reader, most: int, followed: Sequence[bytes | None] = ()) -> bool:
    """Leave at most this many unread messages in each partition, or more in those of `followed`. True if it skips."""
    ends, positions = reader.ends(), reader.positions()
    limits = (
        dict.fromkeys(partitions_of(Texts.of(followed), len(ends)).tolist(), MAX_BEHIND_FOLLOWED) if followed else {}
    )
    wanted = {number: max(at, ends[number] - limits.get(number, most)) for number, at in positions.items()}
    if wanted != positions:
        reader.seek(wanted)
    return wanted != positions


def _decoded[Message](values: Iterator[bytes | None], kind: type[Message]) -> Iterator[Message]:
    for value in values:
        try:
            yield msgspec.json.decode(value or b"", type=kind)
        except msgspec.DecodeError, UnicodeError:
            continue  # another program's message is not the dashboard's to show
