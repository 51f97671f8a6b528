"""Every use of a private part of Faust or aiokafka. pyproject.toml pins both; tests/stream/test_internals.py checks.

Faust keeps the consumer group, the partition assignor, the table's store and its recovery. Its scheduling of single
messages is bypassed: plays and the changelog both move a fetch at a time.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import aiokafka
import faust
from aiokafka import TopicPartition, errors
from aiokafka.consumer.fetcher import FetchError
from faust.stores import rocksdb
from faust.tables.manager import TableManager
from faust.transport.drivers import aiokafka as driver
from mode.utils.queues import FlowControlEvent, ThrowableQueue
from rocksdict import Rdict

from stream_app import store
from stream_app.batches import Fetch, Horizon, are_few
from stream_app.connection import client_options
from stream_app.settings import KafkaSettings

SESSION_SECONDS = 10
_POLL_SECONDS = 0.2


class Listener(Protocol):
    async def on_revoked(self) -> None: ...
    def on_restored(self, records: int) -> None: ...
    def fail(self, error: BaseException) -> None: ...


class Link:
    """A Faust app with one table, and batch access to its consumer."""

    def __init__(self, kafka: KafkaSettings, folder: Path, member_file: Path, listener: Listener) -> None:
        self.kafka, self.member_file, self.listener = kafka, member_file, listener
        self.generation: int | None = None  # None during a rebalance
        self.heard_at = -math.inf
        app: Any = _App(
            kafka.group,
            broker=[f"kafka://{server}" for server in kafka.servers],
            datadir=folder,
            tabledir=folder,
            TableManager=_Tables,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            stream_recovery_delay=0,
            broker_request_timeout=math.inf,  # recovery waits for the broker's return
            recovery_consistency_check=False,  # `open_partitions` checks, and says what to do
            web_enabled=False,
        )
        self.app, app.link = app, self
        self.app.transport.Consumer = _Consumer
        self.rounds: Any = _Channel(app)
        self._sources = self.app.topic(kafka.plays_topic, kafka.forwarded, acks=False)
        self.app.topics.add(self._sources)
        changelog = self.app.topic(kafka.changelog, key_serializer="raw", value_serializer="raw", acks=False)
        table = self.app.Table("accounts", changelog_topic=changelog, key_type=bytes, value_type=bytes)
        self._store = table._data = _Store("rocksdb://", self.app, table, table_name=table.name)

    @property
    def _consumer(self) -> Any:
        return self.app.consumer._thread._consumer

    @property
    def owns_partitions(self) -> bool:
        """False once the group may have given this worker up for dead, and its partitions to another."""
        return time.monotonic() - self.heard_at < 0.8 * SESSION_SECONDS

    def db(self, partition: int) -> Rdict:
        return self._store._db_for_partition(partition)

    def unused_folders(self) -> list[Path]:
        used = {self._store.partition_path(partition) for partition in self._store._dbs}
        return [folder for folder in self._store.path.glob("*.db") if folder not in used]

    def assigned(self, topic: str) -> set[int]:
        return {tp.partition for tp in self.app.consumer.assignment() if tp.topic == topic}

    def partition_count(self, topic: str) -> int:
        return len(self._consumer.partitions_for_topic(topic) or ())

    def horizon(self, topic: str, partition: int) -> Horizon | None:
        with contextlib.suppress(AssertionError):  # the partition is no longer assigned
            tp = TopicPartition(topic, partition)
            if (end := self._consumer.last_stable_offset(tp)) is not None:
                return Horizon(end, (self._consumer.last_poll_timestamp(tp) or 0) / 1000)
        return None

    async def bounds(self, tps: list[TopicPartition]) -> dict[TopicPartition, tuple[int, int]]:
        first = await self._there(self._consumer.beginning_offsets(tps))
        last = await self._there(self._consumer.end_offsets(tps))
        return {tp: (first[tp], last[tp]) for tp in tps}

    async def committed(self, tp: TopicPartition) -> int | None:
        return await self._there(self._consumer.committed(tp))

    async def commit(self, offsets: dict[TopicPartition, int]) -> None:
        await self._there(self._consumer.commit(offsets))

    async def start_reading(self, positions: dict[TopicPartition, int]) -> None:
        async def seek() -> None:
            self._consumer.pause(*(self._consumer.assignment() - positions.keys()))
            for tp, offset in positions.items():
                self._consumer.seek(tp, offset)

        await self._there(seek())

    async def fetch(self, tps: Collection[Any], seconds: float = _POLL_SECONDS) -> list[tuple[int, Fetch]]:
        """What has arrived for these partitions, each with the offset at which it was asked for."""
        return await self._there(_fetch(self._consumer, tps, seconds))

    def recover_again(self) -> None:
        """For when the changelog has grown since Faust measured it, as a last owner's late write makes it."""
        if not self.app.tables.recovery.in_recovery:
            self.app.tables.recovery.signal_recovery_start.set()

    def check(self) -> None:
        """Raise what has stopped Faust or the group's coordination, if anything has."""
        if reason := self.app.crash_reason:
            raise reason
        if self._consumer is not None and self._consumer._coordinator is not None:
            self.app.consumer._thread.thread_loop.call_soon_threadsafe(self._check_coordinator)

    def _check_coordinator(self) -> None:
        try:
            self._consumer._coordinator.check_errors()
        except errors.KafkaError as error:
            if not error.retriable:
                self.app.loop.call_soon_threadsafe(self.listener.fail, error)

    async def leave(self) -> None:
        """Tell the group at once, so that others need not wait for the session to time out."""
        if self._consumer is not None and self._consumer._coordinator is not None:
            await self._there(self._consumer._coordinator.close())

    def _there(self, work: Any) -> Awaitable[Any]:
        """Run a coroutine on the consumer's thread."""
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self.app.consumer._thread.thread_loop))


async def _fetch(consumer: Any, tps: Collection[Any], seconds: float) -> list[tuple[int, Fetch]]:
    fetcher, found = consumer._fetcher, []
    if fetcher._fetch_task.done():
        fetcher._fetch_task.result()
    fetcher._notify(fetcher._wait_consume_future)
    if not any(tp in fetcher._records for tp in tps):
        waiter = fetcher._create_fetch_waiter()
        await asyncio.wait([waiter], timeout=seconds)
        waiter.cancel()
    for tp, result in list(fetcher._records.items()):
        if tp not in tps:
            result._backoff = 0  # it may stay a while, and must not hold up the others
            continue
        del fetcher._records[tp]
        if isinstance(result, FetchError):
            result.check_raise()
        if result.check_assignment(tp):
            unpacking = result._partition_records
            # The records as they are parsed will do; wrapping each in a ConsumerRecord takes four times as long.
            unpacking._consumer_record = lambda _, record: record
            start, records = unpacking.next_fetch_offset, list(unpacking._records_iterator)
            result._update_position()
            found.append((start, Fetch(tp.topic, tp.partition, records, unpacking.next_fetch_offset)))
    if not are_few(fetch for _, fetch in found):  # fetch the next meanwhile
        fetcher._notify(fetcher._wait_consume_future)
    return found


class _App(faust.App):
    class BootStrategy(faust.app.BootStrategy):
        enable_kafka_producer = False  # the outbox writes whole record batches

    def _create_directories(self) -> None:
        self.conf.tabledir.mkdir(parents=True, exist_ok=True)


class _Channel(faust.Channel):
    @cached_property
    def queue(self) -> ThrowableQueue:
        """Faust's own is emptied whenever recovery resumes the flow, which would lose a round."""
        return ThrowableQueue(1, flow_control=FlowControlEvent(initially_suspended=False))


class _Tables(TableManager):
    async def on_start(self) -> None:
        """Faust's own sleeps for a second, in case more tables are declared."""
        await self._update_channels()
        await self.recovery.start()


class _Store(rocksdb.Store):
    offset_key = store.OFFSET_KEY

    def _open_for_partition(self, partition: int) -> Rdict:
        return store.open_db(self.partition_path(partition))

    def apply_changelog_batch(self, batch: Iterable[Any], to_key: Any, to_value: Any) -> None:
        """`_Consumer` has applied the records already: Faust would log a failed write and go on without it."""


class _Thread(driver.AIOKafkaConsumerThread):
    app: Any
    _consumer: Any

    def _create_worker_consumer(self, transport: Any) -> aiokafka.AIOKafkaConsumer:
        return aiokafka.AIOKafkaConsumer(
            **client_options(self.app.link.kafka),
            group_id=self.app.link.kafka.group,
            partition_assignment_strategy=[self.app.assignor],
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            max_partition_fetch_bytes=512 * 1024,
            fetch_max_bytes=4 * 1024 * 1024,
            fetch_max_wait_ms=100,
            metadata_max_age_ms=10_000,
            session_timeout_ms=1000 * SESSION_SECONDS,
            heartbeat_interval_ms=500,
            rebalance_timeout_ms=30_000,
            max_poll_interval_ms=2**31 - 1,  # /live reports a stalled worker
        )

    async def on_start(self) -> None:
        await super().on_start()
        link, coordinator = self.app.link, self._consumer._coordinator
        # A fetch that left out the partitions whose records are still to be taken would wait on the quiet ones.
        self._consumer._fetcher._prefetch_backoff = 5
        # Joining as the member that last used this state folder spares the wait for its session to time out.
        with contextlib.suppress(FileNotFoundError):
            coordinator.member_id = link.member_file.read_text()
        heartbeat = coordinator._do_heartbeat

        async def noted_heartbeat() -> bool:
            sent = time.monotonic()
            if accepted := await heartbeat():
                link.heard_at = sent
            return accepted

        coordinator._do_heartbeat = noted_heartbeat

    def verify_event_path(self, now: float, tp: Any) -> None:
        """Faust's check would report that no single message is ever processed."""


class _Consumer(driver.Consumer):
    app: Any

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def on_partitions_revoked(self, revoked: set[Any]) -> None:
        self.app.link.generation = None
        await self.app.link.listener.on_revoked()
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[Any], generation_id: int = 0) -> None:
        link = self.app.link
        link.heard_at = time.monotonic()
        with contextlib.suppress(OSError):
            link.member_file.write_text(link._consumer._coordinator.member_id)
        await super().on_partitions_assigned(assigned, generation_id)
        link.generation = generation_id

    async def perform_seek(self) -> None:
        """The changelog, not the group's offsets, says where a partition resumes."""

    async def _wait_next_records(self, timeout: float) -> tuple[dict[Any, list[Any]], set[Any]]:
        """Apply the changelog while Faust is recovering, and give it only each fetch's last record, as progress."""
        link, active = self.app.link, self._get_active_partitions()
        recovering = {tp for tp in active if tp.topic == link.kafka.changelog}
        if not (self.flow_active and recovering):
            await asyncio.sleep(0.02 if self.app.rebalancing else _POLL_SECONDS)
            return {}, active
        last = {}
        for _, fetch in await link.fetch(recovering):
            if fetch.records and fetch.partition in link._store._dbs:
                link.listener.on_restored(store.restore(link.db(fetch.partition), fetch.records))
                record = aiokafka.ConsumerRecord(*fetch[:2], fetch.end - 1, 0, 0, b"", b"", None, 0, 0, ())
                last[faust.types.TP(*fetch[:2])] = [record]
        return last, active
