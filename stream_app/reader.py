"""Reads a Kafka topic from given offsets, with no consumer group: for `consume`, the archive and the dashboard."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal, NamedTuple

from kafka import KafkaConsumer, TopicPartition

from stream_app.connection import connected
from stream_app.settings import KafkaSettings
from whoplays.errors import WhoplaysError

Start = Literal["earliest", "latest"] | Mapping[int, int]


class Messages(NamedTuple):
    """Consecutive messages of one partition. `PlayFormats.decode(values)` turns those of the plays topic into plays."""

    partition: int
    offsets: list[int]
    keys: list[bytes | None]
    values: list[bytes | None]


class Reader:
    """Sees committed messages only. An offset that retention has passed is read as the earliest."""

    def __init__(self, consumer: KafkaConsumer, topic: str, start: Start) -> None:
        self._consumer = consumer
        self._partitions = [TopicPartition(topic, number) for number in sorted(consumer.partitions_for_topic(topic))]
        if not self._partitions:
            raise WhoplaysError(f"There is no Kafka topic {topic} that this user may read. A worker creates it.")
        consumer.assign(self._partitions)
        self.seek(start)

    def seek(self, start: Start) -> None:
        """Go to one end, or to an offset for each partition; a partition that is not named starts at its earliest."""
        offsets = self.ends() if start == "latest" else self.beginnings()
        for partition in self._partitions:
            given = start.get(partition.partition, 0) if isinstance(start, Mapping) else 0
            self._consumer.seek(partition, max(given, offsets[partition.partition]))

    def beginnings(self) -> dict[int, int]:
        return {tp.partition: offset for tp, offset in self._consumer.beginning_offsets(self._partitions).items()}

    def ends(self) -> dict[int, int]:
        return {tp.partition: offset for tp, offset in self._consumer.end_offsets(self._partitions).items()}

    def positions(self) -> dict[int, int]:
        """Where a later reader should start, to follow what this one has returned."""
        return {tp.partition: self._consumer.position(tp) for tp in self._partitions}

    def poll(self, seconds: float = 1.0) -> list[Messages]:
        """What has arrived, waiting this long for anything."""
        return [
            Messages(tp.partition, [r.offset for r in records], [r.key for r in records], [r.value for r in records])
            for tp, records in self._consumer.poll(int(1000 * seconds)).items()
        ]

    def follow(self, idle: float | None = None) -> Iterator[Messages]:
        """Everything, as it arrives, until nothing has for `idle` seconds."""
        while (found := self.poll(1.0 if idle is None else idle)) or idle is None:
            yield from found

    def to_end(self, patience: int = 60) -> Iterator[Messages]:
        """Everything up to where the Kafka topic ends now, and perhaps a little more."""
        ends, last, waited = self.ends(), None, 0.0
        while (positions := self.positions()) and any(positions[number] < end for number, end in ends.items()):
            waited, last = waited + 0.25 if positions == last else 0, positions
            if waited > patience:
                raise WhoplaysError(f"Kafka has sent nothing for {patience} s, though it has more. Check the brokers.")
            yield from self.poll(0.25)


@contextmanager
def reading(kafka: KafkaSettings, topic: str, start: Start = "earliest", wait: float = 0) -> Iterator[Reader]:
    """`wait` is how many seconds a Kafka topic that does not exist has to appear."""
    with connected(
        KafkaConsumer,
        kafka,
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        allow_auto_create_topics=False,
        enable_auto_commit=False,
        max_poll_records=50_000,
        fetch_max_wait_ms=100,
    ) as consumer:
        deadline = time.monotonic() + wait
        while time.monotonic() < deadline and not consumer.partitions_for_topic(topic):
            time.sleep(0.5)
        yield Reader(consumer, topic, start)
