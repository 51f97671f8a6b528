"""Writes deliveries to Kafka strictly one after another, trying each until the brokers have it."""

import asyncio
import logging
from collections import defaultdict, deque
from collections.abc import Callable

from aiokafka import AIOKafkaClient, TopicPartition, errors
from aiokafka.protocol.produce import ProduceRequest

from stream_app.batches import Delivery
from whoplays.errors import WhoplaysError

log = logging.getLogger(__name__)
_REQUEST_BYTES = 8 * 2**20


class Outbox:
    """The order is what makes a crash safe: a promise before its answers, and answers before the states they led to."""

    def __init__(self, client: AIOKafkaClient, may_write: Callable[[], bool]) -> None:
        self._client, self._may_write = client, may_write
        self._queue: deque[tuple[Delivery, int]] = deque()
        self._changed = asyncio.Event()
        self._size = 0

    def put(self, delivery: Delivery) -> None:
        self._queue.append((delivery, delivery.size + 1))
        self._size += self._queue[-1][1]
        self._changed.set()

    def abandon(self) -> None:
        """Drop what is unwritten, and release whoever waits for it."""
        self._queue.clear()
        self._size = 0
        self._changed.set()

    async def shrunk_to(self, size: int) -> None:
        """Wait until no more than this many bytes are unwritten."""
        while self._size > size:
            await self._change()

    async def run(self) -> None:
        while True:
            while not self._queue:
                await self._change()
            delivery, size = self._queue.popleft()
            written: dict[tuple[str, int], int] = {}
            while delivery.batches:
                await self._write_next(delivery, written)
            if delivery.then:
                delivery.then(written)
            self._size -= size
            self._changed.set()

    async def _change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    async def _write_next(self, delivery: Delivery, written: dict[tuple[str, int], int]) -> None:
        """Offer each partition's first record batch to its leader. A request may hold only one for a partition."""
        while not self._may_write():
            await asyncio.sleep(0.1)
        requests: dict[int | None, dict[str, list[tuple[int, bytes]]]] = defaultdict(lambda: defaultdict(list))
        size = 0
        for (topic, partition), batches in delivery.batches.items():
            if (size := size + len(batches[0].data)) < _REQUEST_BYTES:
                leader = self._client.cluster.leader_for_partition(TopicPartition(topic, partition))
                requests[leader][topic].append((partition, batches[0].data))
        failures = await asyncio.gather(*(self._send(*request, delivery, written) for request in requests.items()))
        if failure := next(filter(None, failures), None):
            log.warning("Kafka did not take a batch, which will be sent again: %r", failure)
            await asyncio.sleep(0.25)
            await self._client.force_metadata_update()

    async def _send(
        self,
        leader: int | None,
        topics: dict[str, list[tuple[int, bytes]]],
        delivery: Delivery,
        written: dict[tuple[str, int], int],
    ) -> Exception | None:
        if leader is None or leader < 0:
            return errors.LeaderNotAvailableError(*topics)
        try:
            response = await self._client.send(leader, ProduceRequest(None, -1, 20_000, list(topics.items())))
        except errors.KafkaError as error:
            return error
        failure = None
        for topic, partitions in response.topics:
            for partition, code, offset, *_ in partitions:
                if code:
                    failure = errors.for_code(code)(topic)
                    if not failure.retriable:
                        raise WhoplaysError(
                            f"Kafka refuses to write to {topic}: {type(failure).__name__}. This user needs the right "
                            "to write there, and the Kafka topic must take messages of 1 MB."
                        )
                    continue
                batches = delivery.batches[topic, partition]
                written[topic, partition] = offset + batches.pop(0).records - 1
                if not batches:
                    del delivery.batches[topic, partition]
        return failure
