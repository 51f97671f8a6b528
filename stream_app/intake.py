"""Sorts what was fetched into plays to answer here, plays to forward, and rejects."""

import logging
import time
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from stream_app import metrics
from stream_app.batches import DIRECT, Arrival, Delivery, Fetch, Horizon, Round, to_plays, to_rows
from stream_app.formats import PlayFormats
from stream_app.forwarding import merge, seal, unseal
from stream_app.records import partitions_of, record_batches
from stream_app.settings import KafkaSettings
from whoplays.compiled import Array
from whoplays.decoding import Decoded
from whoplays.keys import keys_of
from whoplays.messages import Reject
from whoplays.texts import Texts

log = logging.getLogger(__name__)
_QUOTED_BYTES = 2000
_HELD_ROWS = 20_000
_PATIENCE = 1.0  # seconds for which plays wait for a partition that may have earlier ones


class Intake:
    """A play is answered where it arrives only if it has its account as key and is in the partition that murmur2 gives.

    An unkeyed play is forwarded even from the right partition, or it would overtake its account's other plays.
    """

    def __init__(self, kafka: KafkaSettings, formats: PlayFormats, counts: dict[str, int], starts: dict[int, int]):
        self._kafka, self._formats, self._counts = kafka, formats, counts
        self._partitions = counts[kafka.plays_topic]
        self._ends = dict(starts)  # how far each partition of the plays topic has been fetched
        self._heard_at = dict.fromkeys(starts, time.monotonic())
        self._held: dict[int, pa.RecordBatch] = {}
        self._warned_at = -np.inf

    def is_full(self, partition: int) -> bool:
        return len(self._held.get(partition, ())) >= _HELD_ROWS

    def take(self, fetches: list[Fetch], horizons: dict[tuple[int, int], Horizon]) -> Round:
        """If this raises RegistryUnavailable, nothing has changed, and it can be called again."""
        direct = [fetch for fetch in fetches if fetch.topic == self._kafka.plays_topic]
        decoded = [self._formats.decode(list(map(attrgetter("value"), fetch.records))) for fetch in direct]
        found = Round([], Delivery(), horizons)
        for fetch, plays in zip(direct, decoded):
            self._reject(fetch, [(fetch.records[row], why) for row, why in plays.rejects.items()], found.delivery)
            self._route(fetch, plays, found)
        if self._held:
            self._release(found)
        for fetch in fetches:
            if fetch.topic == self._kafka.forwarded:
                arrival, strays = unseal(fetch, self._partitions)
                self._reject(fetch, [(record, "only workers may write here") for record in strays], found.delivery)
                found.arrivals.append(arrival)
        return found

    def _route(self, fetch: Fetch, decoded: Decoded, found: Round) -> None:
        plays, number = decoded.plays, fetch.partition
        records = [fetch.records[row] for row in decoded.rows.tolist()] if decoded.rejects else fetch.records
        self._ends[number], self._heard_at[number] = fetch.end, time.monotonic()
        offsets, homes = _numbers(records, "offset"), partitions_of(plays.account_id, self._partitions)
        keyed = keys_of(Texts.of(list(map(attrgetter("key"), records)))) == keys_of(plays.account_id)
        stays = keyed & (homes == number)
        if stays.all() and number not in self._held:
            sent_at = records[0].timestamp / 1000 if records else None
            found.arrivals.append(Arrival(number, DIRECT, fetch.end, plays, offsets, sent_at=sent_at))
        else:
            rows = to_rows(
                plays,
                partition=np.full(len(plays), number),
                offset=offsets,
                sent_at=_numbers(records, "timestamp"),
                keyed=keyed,
                home=np.where(stays, -1, homes),
            )
            self._held[number] = pa.concat_batches([self._held[number], rows]) if number in self._held else rows

    def _release(self, found: Round) -> None:
        """Pass on the held plays that no unfetched play of their account can precede."""
        held, self._held = self._held, {}
        rows, starts = pa.concat_batches(held.values()), np.cumsum([0, *map(len, held.values())])
        order = np.arange(len(rows))
        if rows["keyed"].false_count:  # these accounts' plays are spread over the partitions
            unfinished = {number for number in self._ends if self._has_more(number, found.horizons)}
            if unfinished - held.keys():
                order = order[:0]
            else:
                flags = np.array([number in unfinished for number in held])
                order = merge(rows["sent_at"].to_numpy(), rows["timestamp"].to_numpy(), starts, flags)
        for (number, own), count in zip(held.items(), np.diff(np.sort(order).searchsorted(starts)).tolist()):
            if count < len(own):
                self._held[number] = own[count:]
            if count:
                end = own["offset"][count].as_py() if count < len(own) else self._ends[number]
                staying = own.take(np.flatnonzero(own["home"].to_numpy()[:count] < 0))
                found.arrivals.append(Arrival(number, DIRECT, end, to_plays(staying), staying["offset"].to_numpy()))
        homes = rows["home"].to_numpy()[order]
        for home in np.unique(homes[homes >= 0]).tolist():
            envelopes = list(seal(rows.take(order[homes == home])))
            batches = record_batches(Texts.of([b""] * len(envelopes)), Texts.of(envelopes))
            found.delivery.add(self._kafka.forwarded, {home: batches})
        metrics.FORWARDED.inc(int((homes >= 0).sum()))

    def _has_more(self, number: int, horizons: dict[tuple[int, int], Horizon]) -> bool:
        horizon, heard = horizons.get((number, DIRECT)), time.monotonic() - self._heard_at[number] < _PATIENCE
        if horizon and horizon.end <= self._ends[number] and time.time() - horizon.seen < _PATIENCE:
            self._heard_at[number] = time.monotonic()
            return False
        return heard or self.is_full(number)

    def _reject(self, fetch: Fetch, rejects: list[tuple[Any, str]], delivery: Delivery) -> None:
        if not rejects:
            return
        values = [
            msgspec.json.encode(Reject(reason, fetch.topic, fetch.partition, record.offset, _quote(record.value)))
            for record, reason in rejects
        ]
        topic = self._kafka.rejected_topic
        batches = record_batches(Texts.of([b""] * len(values)), Texts.of(values))
        delivery.add(topic, {fetch.partition % self._counts[topic]: batches})
        metrics.REJECTS.inc(len(rejects))
        if time.monotonic() - self._warned_at > 60:
            self._warned_at = time.monotonic()
            log.warning("Some messages are not plays; see the Kafka topic %s. One reason: %s", topic, rejects[0][1])


def _numbers(records: list[Any], name: str) -> Array:
    return np.fromiter(map(attrgetter(name), records), np.int64, len(records))


def _quote(value: bytes | None) -> str | None:
    return None if value is None else value[:_QUOTED_BYTES].decode(errors="backslashreplace")
