"""Watches the broker: its offsets always, and the latest assignments while somebody is looking at them."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, TypeVar

import msgspec
from kafka import KafkaAdminClient, TopicPartition

from stream_app.connection import connected
from stream_app.reader import Reader, reading
from stream_app.settings import KafkaSettings
from whoplays.errors import WhoplaysError
from whoplays.messages import Assignment, Reject
from whoplays_tools.dashboard.health import Health, Offsets

KEPT_ASSIGNMENTS = 20_000
# When a partition is further ahead than this, skip: the page is a window, and must not cost what a worker does.
MAX_BEHIND = 2_000
_SHOWN_REJECTS = 5
_LOOKING_SECONDS = 10
_SILENT_SECONDS = 10

Message = TypeVar("Message")


class Stream:
    """It joins no consumer group, creates no Kafka topic and writes nothing."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka, self._health = kafka, Health()
        self._assignments: deque[tuple[bytes | None, bytes | None]] = deque(maxlen=KEPT_ASSIGNMENTS)
        self._rejects: deque[bytes | None] = deque(maxlen=_SHOWN_REJECTS)
        self._problem: str | None = None
        self._heard, self._looked, self._skipped = time.monotonic(), -math.inf, -math.inf

    def watch(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._watch(stop)
            except WhoplaysError as error:
                self._problem = str(error)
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
        key = account.encode(errors="replace") if account else None
        return _decoded((value for of, value in reversed(list(self._assignments)) if key in (None, of)), Assignment)

    @property
    def is_sampling(self) -> bool:
        return time.monotonic() - self._skipped < _LOOKING_SECONDS

    def _watch(self, stop: threading.Event) -> None:
        kafka = self._kafka
        with ExitStack() as stack:
            admin = stack.enter_context(connected(KafkaAdminClient, kafka))
            topics = (kafka.plays_topic, kafka.forwarded, kafka.assignments_topic, kafka.rejected_topic)
            plays, forwarded, answers, rejects = (stack.enter_context(reading(kafka, topic)) for topic in topics)
            self._assignments.clear()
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
                    if looking and _skip_ahead(answers, MAX_BEHIND if was_looking else 200) and was_looking:
                        self._skipped = time.monotonic()
                if looking:
                    for messages in answers.poll(0.1):
                        self._assignments.extend(zip(messages.keys, messages.values))
                was_looking = looking
                stop.wait(0.1)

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


def _skip_ahead(reader: Reader, most: int) -> bool:
    """Leave at most this many unread messages in each partition. True if that skipped any."""
    ends, positions = reader.ends(), reader.positions()
    wanted = {number: max(position, ends[number] - most) for number, position in positions.items()}
    if wanted != positions:
        reader.seek(wanted)
    return wanted != positions


def _decoded(values: Iterator[bytes | None], kind: type[Message]) -> Iterator[Message]:
    for value in values:
        try:
            yield msgspec.json.decode(value or b"", type=kind)
        except (msgspec.DecodeError, UnicodeError):
            continue  # another program's message is not the dashboard's to show
