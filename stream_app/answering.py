"""Takes each round through the partitions that a worker owns, and says what to write, in what order."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from stream_app import metrics
from stream_app.batches import DIRECT, FORWARDED, Arrival, Delivery, Round
from stream_app.model_watch import ModelWatch
from stream_app.partition import Partition
from stream_app.progress import Rules
from stream_app.records import by_partition
from stream_app.settings import KafkaSettings
from whoplays.decoding import joined
from whoplays.engine import Step
from whoplays.texts import Texts

_STEP_PLAYS = 2000  # enough to make the engine's cost for each call negligible
_WRITER = ThreadPoolExecutor(1, "writer")


class _Step(NamedTuple):
    partition: Partition
    arrival: Arrival
    rules: Rules


class Answering:
    """Runs on the engine's thread, the only one that touches the partitions. `later` schedules a call on it."""

    def __init__(
        self,
        kafka: KafkaSettings,
        counts: dict[str, int],
        partitions: list[Partition],
        model: ModelWatch,
        expire_seconds: float,
        send: Callable[[Delivery], None],
        later: Callable[[Callable[[], None]], None],
    ) -> None:
        self._kafka, self._counts, self._partitions, self._model = kafka, counts, partitions, model
        self._expire_seconds, self._send, self._later = expire_seconds, send, later
        self.saved_offsets: dict[int, list[int]] = {}

    def answer(self, found: Round) -> int:
        """Returns how many messages Kafka still has for these partitions."""
        plans = []
        for partition in self._partitions:
            planned, promise = partition.plan([each for each in found.arrivals if each.partition == partition.number])
            found.delivery.add(self._kafka.changelog, {partition.number: promise})
            plans.append([_Step(partition, *step) for step in planned])
        self._send(found.delivery)  # on its way while the engine works
        # Writing answers takes as long as finding them, so another thread writes all but the last step's meanwhile.
        if groups := list(_together(plans)):
            earlier = [_WRITER.submit(self._written, *self._take(steps)) for steps in groups[:-1]]
            last = self._written(*self._take(groups[-1]))
            for answers in [*(each.result() for each in earlier), last]:
                self._send(answers)
        return sum(self._tidy(partition, found) for partition in self._partitions)

    def _take(self, steps: list[_Step]) -> tuple[Step, float | None]:
        """The engine's result, and when the earliest of its plays was sent.

        Steps of different partitions share no account, so one call of the engine serves them all.
        """
        arrivals, accounts = zip(*(step.partition.load(step.arrival) for step in steps))
        plays, rules = joined([arrival.plays for arrival in arrivals]), steps[0].rules
        memories = [memory for step, own in zip(steps, accounts) for memory in step.partition.states.memories(own)]
        states = Texts.joined([own.states for own in accounts])
        result = self._model.engine(rules).step(plays, states, Texts.of_bytes(memories))
        if len(plays):
            self._model.drift.observe(rules.snapshot, result.assignments.confidence, result.assignments.known_item)
        start = 0
        for step, arrival, own in zip(steps, arrivals, accounts):
            rows = slice(start, (start := start + len(own.keys)) + 1)
            states, learned = (Texts(texts.data, texts.offsets[rows]) for texts in (result.states, result.memories))
            step.partition.finish(arrival, own._replace(states=states), learned)
        return result, min((arrival.sent_at for arrival in arrivals if arrival.sent_at), default=None)

    def _written(self, result: Step, sent_at: float | None) -> Delivery:
        answers = Delivery(then=partial(_note_latency, sent_at) if sent_at else None)
        if len(assignments := result.assignments):
            self._add(answers, self._kafka.assignments_topic, assignments.plays.account_id, assignments.to_json())
        if len(result.sessions):
            self._add(answers, self._kafka.sessions_topic, result.sessions.account_id, result.sessions.to_json())
        return answers

    def save_all(self) -> None:
        for partition in self._partitions:
            self._save(partition, now=True)

    def close(self) -> None:
        """Let go of the databases. One stays locked for as long as anything refers to it."""
        for partition in self._partitions:
            del partition.states

    def _tidy(self, partition: Partition, found: Round) -> int:
        horizons = [found.horizons.get((partition.number, source)) for source in (DIRECT, FORWARDED)]
        known = [horizon for horizon in horizons if horizon]
        if len(known) == len(horizons):
            partition.note_horizons(known)
        if closed := partition.sweep(self._expire_seconds):
            summaries = Delivery()
            self._add(summaries, self._kafka.sessions_topic, *closed)
            self._send(summaries)
        self._save(partition)
        return sum(max(0, horizon.end - offset) for horizon, offset in zip(horizons, partition.offsets) if horizon)

    def _add(self, delivery: Delivery, topic: str, accounts: Texts, values: Texts) -> None:
        delivery.add(topic, by_partition(accounts, values, self._counts[topic]))
        (metrics.PLAYS if topic == self._kafka.assignments_topic else metrics.SESSIONS).inc(values.size)

    def _save(self, partition: Partition, now: bool = False) -> None:
        if batches := partition.start_saving(now):
            place, offsets = (self._kafka.changelog, partition.number), list(partition.offsets)

            def saved(offset: int) -> None:
                partition.states.saved(offset)
                self.saved_offsets = self.saved_offsets | {partition.number: offsets}

            self._send(Delivery({place: batches}, lambda written: self._later(partial(saved, written[place]))))


def _together(plans: list[list[_Step]]) -> Iterator[list[_Step]]:
    """Groups of steps with the same rules and different partitions. Each partition's steps keep their order."""
    for turn in zip_longest(*plans):
        group: list[_Step] = []
        for step in filter(None, turn):
            if group and (step.rules != group[0].rules or sum(len(s.arrival.plays) for s in group) >= _STEP_PLAYS):
                yield group
                group = []
            group.append(step)
        yield group


def _note_latency(sent_at: float, _: Any) -> None:
    metrics.LATENCY.observe(max(0, time.time() - sent_at))
