"""A Kafka broker inside this process, for the demo and the tests."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Producer


@contextmanager
def embedded_broker() -> Iterator[str]:
    """Run librdkafka's mock cluster on a free loopback port, and give its HOST:PORT.

    It creates a Kafka topic on first use, with 4 partitions, and keeps only the last 5 MB of each partition.
    """
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 3}, logger=logging.getLogger(__name__))
    try:
        (broker,) = owner.list_topics(timeout=30).brokers.values()
        yield f"{broker.host}:{broker.port}"
    finally:
        owner.close()
