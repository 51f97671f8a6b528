"""Sends a frame of plays to Kafka."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import zip_longest

import polars as pl
from kafka import KafkaAdminClient, errors
from kafka.net.compat import KafkaNetClient
from kafka.protocol.producer import ProduceRequest

from stream_app.connection import connected
from stream_app.records import RecordBatch, by_partition
from stream_app.settings import KafkaSettings
from stream_app.topics import Topics
from whoplays.fields import PLAY_FIELDS
from whoplays.texts import Texts

_PATIENCE = 60  # seconds for which a batch is tried again


class _Client(KafkaNetClient):
    """kafka-python's connections without its KafkaProducer, which works a message at a time."""

    def bootstrap(self, timeout_ms: int) -> None:
        self.check_version(timeout_ms=timeout_ms)


class Producer:
    """Writes to one Kafka topic, partitioning by key as Java's client does."""

    def __init__(self, client: _Client, topics: Topics, topic: str, partitions: int) -> None:
        self._client, self._topics, self._topic = client, topics, topic
        self.partitions = topics.ensure(topic, partitions)
        self._leaders = topics.leaders(topic)

    def send_plays(self, plays: pl.DataFrame) -> None:
        """As JSON, keyed by account, in the frame's order. Returns when Kafka has them all."""
        for rows in plays.iter_slices(20_000):
            self.send(by_partition(Texts.of(rows["account_id"]), as_json(rows), self.partitions))

    def send(self, batches: dict[int, list[RecordBatch]]) -> None:
        """Each partition's record batches, in order. One that Kafka did not confirm is sent again."""
        for turn in zip_longest(*batches.values()):  # a request may hold only one batch for a partition
            unsent = {partition: batch for partition, batch in zip(batches, turn) if batch}
            deadline = time.monotonic() + _PATIENCE
            while unsent:
                try:
                    self._send_to(self._leaders[next(iter(unsent))], unsent)
                except errors.KafkaError as error:
                    refused = isinstance(error, errors.BrokerResponseError) and not error.retriable
                    if refused or time.monotonic() > deadline:
                        raise
                    time.sleep(0.5)
                    with suppress(errors.KafkaError):
                        self._leaders |= self._topics.leaders(self._topic)

    def _send_to(self, leader: int, unsent: dict[int, RecordBatch]) -> None:
        """Removes from `unsent` what this broker takes."""
        topic = ProduceRequest.TopicProduceData
        own = [
            topic.PartitionProduceData(index=partition, records=batch.data)
            for partition, batch in unsent.items()
            if self._leaders[partition] == leader
        ]
        data = [topic(name=self._topic, partition_data=own)]
        request = ProduceRequest(transactional_id=None, acks=-1, timeout_ms=20_000, topic_data=data)
        results = self._client.send_and_receive(leader, request).responses[0].partition_responses
        for result in sorted(results, key=lambda result: result.error_code != 0):
            if result.error_code:
                raise errors.for_code(result.error_code)(self._topic)
            del unsent[result.index]


def as_json(plays: pl.DataFrame) -> Texts:
    """A message for each row of a frame of `PLAY_SCHEMA`. A column that is wholly null is left out."""
    present = [name for name in PLAY_FIELDS if plays[name].null_count() < len(plays)]
    written = plays.with_columns(pl.col("timestamp").dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ"))
    return Texts.of(written.select(pl.struct(present).struct.json_encode()).to_series())


@contextmanager
def producing(kafka: KafkaSettings, partitions: int = 4, topic: str | None = None) -> Iterator[Producer]:
    """A producer for the plays topic, or another, which is created with this many partitions if it is missing."""
    with connected(KafkaAdminClient, kafka) as admin, connected(_Client, kafka) as client:
        yield Producer(client, Topics(admin, kafka), topic or kafka.plays_topic, partitions)
