"""Sends a frame of plays to Kafka."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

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
    """kafka-python's connections without its KafkaProducer, which spends about 50 microseconds on each message."""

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
        for partition, queue in batches.items():
            for batch in queue:
                self._send_batch(partition, batch)

    def _send_batch(self, partition: int, batch: RecordBatch) -> None:
        topic = ProduceRequest.TopicProduceData
        data = topic(name=self._topic, partition_data=[topic.PartitionProduceData(index=partition, records=batch.data)])
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                request = ProduceRequest(transactional_id=None, acks=-1, timeout_ms=20_000, topic_data=[data])
                response = self._client.send_and_receive(self._leaders[partition], request)
                if code := response.responses[0].partition_responses[0].error_code:
                    raise errors.for_code(code)(self._topic)
                return
            except errors.KafkaError as error:
                if isinstance(error, errors.BrokerResponseError) and not error.retriable:
                    raise
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.5)
                self._leaders |= self._topics.leaders(self._topic)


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
