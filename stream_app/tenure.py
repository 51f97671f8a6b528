"""A worker's hold on its partitions, from the end of one rebalance to the start of the next.

Four stages overlap: the consumer's thread fetches, a pool's thread decodes, the engine's thread answers, and the event
loop writes.
"""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from aiokafka import TopicPartition, errors

from stream_app import metrics, store
from stream_app.answering import Answering
from stream_app.batches import DIRECT, FORWARDED, Delivery, Fetch, Round, are_few
from stream_app.intake import Intake
from stream_app.outbox import Outbox
from stream_app.partition import Partition
from stream_app.progress import Progress
from stream_app.registry import RegistryUnavailable
from stream_app.states import States
from stream_app.topics import repartitioned
from whoplays.errors import WhoplaysError

if TYPE_CHECKING:
    from stream_app.worker import Worker

log = logging.getLogger(__name__)
_UNWRITTEN_BYTES = 16 * 2**20
_HANDOVER_SECONDS = 15


class Tenure:
    def __init__(self, worker: Worker, partitions: list[Partition]) -> None:
        self._worker, self._link, kafka = worker, worker.link, worker.kafka
        self._sources = {DIRECT: kafka.plays_topic, FORWARDED: kafka.forwarded}
        self._positions = self._by_place({partition.number: partition.offsets for partition in partitions})
        starts = {partition.number: partition.offsets[DIRECT] for partition in partitions}
        self._intake = Intake(kafka, worker.formats, worker.counts, starts)
        self._outbox = Outbox(worker.client, lambda: self._link.owns_partitions)
        expire_seconds = worker.settings.expire_days * 86_400
        self._answering = Answering(
            kafka, worker.counts, partitions, worker.model, expire_seconds, self._send, self._later
        )
        self._loop, self._ended = asyncio.get_running_loop(), False
        self._answered = asyncio.Event()
        self._failure: Exception | None = None
        self._tasks: list[asyncio.Task[None]] = []

    async def begin(self) -> None:
        await self._link.start_reading(self._positions)
        self._tasks = [self._worker.spawn(work) for work in (self._feed(), self._keep_committing(), self._outbox.run())]

    async def answer(self, found: Round) -> None:
        await self._outbox.shrunk_to(_UNWRITTEN_BYTES)
        if not self._ended:
            lag = await self._on_engine_thread(self._answering.answer, found)
            health, heard = self._worker.health, min((each.seen for each in found.horizons.values()), default=0)
            metrics.LAG.set(lag)
            self._answered.set()
            if found.arrivals or not lag:
                self._outbox.put(Delivery(then=lambda _: health.answered(bool(found.arrivals), heard)))

    async def end(self) -> None:
        """Save the work in hand if Kafka allows. If not, the partitions' next owner repeats it."""
        self._ended = True
        for task in self._tasks[:-1]:
            task.cancel()
        await self._on_engine_thread(self._answering.save_all)
        writing = self._link.owns_partitions and self._tasks and not self._tasks[-1].done()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_HANDOVER_SECONDS if writing else 0):
                await self._outbox.shrunk_to(0)
                await self._on_engine_thread(lambda: None)  # RocksDB's writes are queued ahead of this
                await self._commit()
        for task in self._tasks:
            task.cancel()
        self._outbox.abandon()
        await self._on_engine_thread(self._answering.close)

    def _on_engine_thread(self, work: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        """After one failure nothing more is done, since it might save half a step or skip a write."""

        def guarded() -> Any:
            if self._failure:
                raise self._failure
            try:
                return work(*arguments)
            except Exception as error:
                self._failure = error
                raise

        return self._worker.on_engine_thread(guarded)

    def _send(self, delivery: Delivery) -> None:
        if delivery.batches:
            self._loop.call_soon_threadsafe(self._outbox.put, delivery)

    def _later(self, work: Callable[[], None]) -> None:
        self._worker.watch(self._on_engine_thread(work))

    async def _feed(self) -> None:
        plays = self._sources[DIRECT]
        while True:
            wanted = {tp for tp in self._positions if tp.topic != plays or not self._intake.is_full(tp.partition)}
            fetches = [self._checked(*fetched) for fetched in await self._link.fetch(wanted)]
            horizons = {
                (tp.partition, DIRECT if tp.topic == plays else FORWARDED): horizon
                for tp in self._positions
                if (horizon := self._link.horizon(*tp))
            }
            few = are_few(fetches)
            self._answered.clear()
            await self._worker.hand_over(self, await self._decode(fetches, horizons, few))
            if few:
                await self._answered.wait()

    async def _decode(self, fetches: list[Fetch], horizons: Any, few: bool) -> Round:
        while True:
            try:
                take = partial(self._intake.take, fetches, horizons)
                # Avro may wait for the registry, which must not hold up the loop.
                inline = few and not self._worker.kafka.schema_registry
                return take() if inline else await self._loop.run_in_executor(None, take)
            except RegistryUnavailable as error:
                log.error("Plays are waiting for the schema registry. %s", error)
                await asyncio.sleep(2)

    def _checked(self, start: int, fetch: Fetch) -> Fetch:
        tp = TopicPartition(fetch.topic, fetch.partition)
        if start < self._positions[tp]:
            raise _cut_short(tp, self._positions[tp], self._worker.kafka.changelog)
        if start > self._positions[tp]:
            log.error("Kafka deleted %d unread messages of %s; lengthen its retention", start - self._positions[tp], tp)
        self._positions[tp] = fetch.end
        return fetch

    async def _keep_committing(self) -> None:
        committed = None
        while True:
            await asyncio.sleep(1)
            if (offsets := self._answering.saved_offsets) is not committed and await self._commit():
                committed = offsets

    async def _commit(self) -> bool:
        """The group's offsets serve lag monitors, and a start with no changelog, so a failure can wait."""
        try:
            if offsets := self._by_place(self._answering.saved_offsets):
                await self._link.commit(offsets)
        except errors.KafkaError as error:
            log.info("The group's offsets were not committed: %r", error)
            return False
        return True

    def _by_place(self, offsets: dict[int, list[int]]) -> dict[TopicPartition, int]:
        return {
            TopicPartition(topic, number): pair[source]
            for number, pair in offsets.items()
            for source, topic in self._sources.items()
        }


async def open_partitions(worker: Worker, numbers: list[int]) -> list[Partition] | None:
    """The partitions, each where its changelog leaves off. None if a database does not have all of that yet."""
    kafka, link, count = worker.kafka, worker.link, worker.counts[worker.kafka.plays_topic]
    topics = (kafka.plays_topic, kafka.forwarded, kafka.changelog)
    bounds = await link.bounds([TopicPartition(topic, number) for topic in topics for number in numbers])
    partitions = []
    for number in numbers:
        db, (plays, forwarded, changelog) = link.db(number), (TopicPartition(topic, number) for topic in topics)
        (first, end), reached = bounds[changelog], store.last_offset(db) + 1
        if reached > end:
            raise store.outdated(db)
        if max(first, reached) < end:
            return None
        if stored := db.get(store.PROGRESS_KEY):
            progress = Progress.from_bytes(stored)
        else:
            committed = await link.committed(plays) or 0
            start = committed if bounds[plays][0] <= committed <= bounds[plays][1] else bounds[plays][0]
            progress = Progress([start, bounds[forwarded][0]], [0] * count)
        if len(progress.origins) != count:
            raise repartitioned(kafka, count, kafka.changelog, len(progress.origins))
        for tp, offset in zip((plays, forwarded), progress.offsets):
            if offset > bounds[tp][1]:
                raise _cut_short(tp, offset, kafka.changelog)
        partitions.append(Partition(number, States(db), progress, worker.model))
    return partitions


def _cut_short(tp: TopicPartition, offset: int, changelog: str) -> WhoplaysError:
    return WhoplaysError(
        f"Partition {tp.partition} of {tp.topic} was read to offset {offset}, but now ends before that: it was deleted "
        f"or cut short. Start afresh under another --group, or delete {changelog} and every --state folder."
    )
