"""The worker: a Faust app that answers plays until it is told to stop or cannot go on."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import sys
from collections.abc import AsyncIterable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NoReturn

from aiokafka import AIOKafkaClient, errors
from kafka import KafkaAdminClient

from stream_app import metrics
from stream_app.batches import Round
from stream_app.connection import client_options, connected
from stream_app.formats import PlayFormats
from stream_app.health import Health
from stream_app.internals import Link
from stream_app.model_watch import ModelWatch
from stream_app.settings import KafkaSettings, WorkerSettings
from stream_app.state_folder import StateFolder
from stream_app.tenure import Tenure, open_partitions
from stream_app.topics import Topics, repartitioned
from whoplays.errors import WhoplaysError
from whoplays.settings import EngineSettings

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, kafka: KafkaSettings, settings: WorkerSettings, model: ModelWatch) -> None:
        self.kafka, self.settings, self.model = kafka, settings, model
        self.formats = PlayFormats(settings.fields, kafka.schema_registry)
        with connected(KafkaAdminClient, kafka) as admin:
            topics = Topics(admin, kafka)
            self.counts = topics.prepare(settings.partitions)
        self._folder = StateFolder(settings.state, f"{topics.cluster_id}-{kafka.changelog}")
        self.health = Health(settings)
        self._engine_thread = ThreadPoolExecutor(1, "engine")
        self._tenure: Tenure | None = None
        self._opening: asyncio.Task[None] | None = None
        self._running: set[asyncio.Future[Any]] = set()
        self._stopped, self._ending = asyncio.Event(), asyncio.Lock()
        self._error: BaseException | None = None

    async def run(self) -> BaseException | None:
        """Returns what stopped the worker, or None if a signal did."""
        self._loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            self._loop.add_signal_handler(number, self._stopped.set)
        self.client = AIOKafkaClient(**client_options(self.kafka))
        self.link = Link(self.kafka, self._folder.path, self._folder.member_file, self)
        self.link.app.agent(self.link.rounds, name="answer")(self._answer)
        self._warm = self.on_engine_thread(self.model.warm_up)
        self.spawn(self._start())
        await self._stopped.wait()
        self.health.state = "stopping"
        with contextlib.suppress(Exception):
            await self._end_tenure()
            await asyncio.wait_for(self.link.leave(), 3)
        return self._error

    async def _start(self) -> None:
        await self.client.bootstrap()
        await self.client.set_topics(self.kafka.topics)
        self.spawn(self.link.app.start())
        while not self._stopped.is_set():
            await asyncio.sleep(0.02 if self._tenure is None else 0.25)
            self.link.check()
            self.health.connected = self.link.owns_partitions
            if not self._warm.done():  # a first start compiles the kernels
                self.health.progressed("starting")
            if self.link.generation is not None:
                self._check_partitions()
                if self._opening is None and not self.link.app.rebalancing:
                    self._opening = self.spawn(self._begin_tenure())

    def _check_partitions(self) -> None:
        kafka, link = self.kafka, self.link
        if (count := link.partition_count(kafka.plays_topic)) > self.counts[kafka.changelog]:
            raise repartitioned(kafka, count, kafka.changelog, self.counts[kafka.changelog])
        if not link.assigned(kafka.changelog) and link.owns_partitions:
            self.health.progressed("standby")
        if self._tenure or self.health.state == "standby":
            self._folder.discard(link.unused_folders())

    async def _begin_tenure(self) -> None:
        numbers = self.link.assigned(self.kafka.changelog)
        # Faust assigns the Kafka topics apart only when their partition counts differ, which `_start` is about to see.
        if not numbers or numbers != self.link.assigned(self.kafka.plays_topic):
            return
        await asyncio.shield(self._warm)
        while True:
            with contextlib.suppress(errors.KafkaTimeoutError):
                if partitions := await open_partitions(self, sorted(numbers)):
                    break
            self.link.recover_again()
            await asyncio.sleep(0.5)
        self._tenure = Tenure(self, partitions)
        await self._tenure.begin()
        gc.freeze()  # a collection that went through the libraries' objects would pause the answers
        log.info("Serving", extra={"partitions": sorted(numbers), "snapshot": self.model.rules.snapshot})

    async def _end_tenure(self) -> None:
        async with self._ending:
            if self._opening:
                self._opening.cancel()
            tenure, self._tenure, self._opening = self._tenure, None, None
            if tenure:
                await tenure.end()
            metrics.LAG.set(0)

    async def hand_over(self, tenure: Tenure, found: Round) -> None:
        await self.link.rounds.put((tenure, found))

    async def _answer(self, rounds: AsyncIterable[tuple[Tenure, Round]]) -> None:
        async for tenure, found in rounds:
            try:
                await tenure.answer(found)
            except Exception as error:  # Faust would restart the agent and go on without this round
                self.fail(error)

    async def on_revoked(self) -> None:
        self.health.progressed("recovering")
        await self._end_tenure()

    def on_restored(self, records: int) -> None:
        metrics.RESTORED.inc(records)
        self.health.progressed("recovering")

    def fail(self, error: BaseException) -> None:
        self._error = self._error or error
        self._stopped.set()

    def on_engine_thread(self, work: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        return self._loop.run_in_executor(self._engine_thread, work, *arguments)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self.watch(task := asyncio.create_task(work))
        return task

    def watch(self, future: asyncio.Future[Any]) -> None:
        """Stop the worker if this fails."""

        def finished(_: Any) -> None:
            self._running.discard(future)
            if not future.cancelled() and (error := future.exception()):
                self.fail(error)

        self._running.add(future)
        future.add_done_callback(finished)


def serve(kafka: KafkaSettings, settings: WorkerSettings, model_url: str, engine: EngineSettings) -> NoReturn:
    """Run a worker as this process, and end the process with it."""
    # A thread that returns from a kernel must otherwise wait 5 ms for the interpreter lock.
    sys.setswitchinterval(0.0005)
    gc.set_threshold(200_000, 50, 100)
    worker = Worker(kafka, settings, ModelWatch(model_url, engine))
    error = asyncio.new_event_loop().run_until_complete(worker.run())
    if isinstance(error, errors.TopicAuthorizationFailedError | errors.GroupAuthorizationFailedError):
        log.error("Kafka refused access: %r. Ask for this user to be given the right to read it.", error)
    elif error:
        log.error("%s", error, exc_info=None if isinstance(error, WhoplaysError) else error)
    else:
        log.info("Stopped")
    # All is saved or safe to repeat. Faust's own shutdown would wait, perhaps for a broker that is gone.
    os._exit(1 if error else 0)
