"""Plays that reached a partition other than their account's: their order, and the envelopes that carry them home."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from stream_app.batches import FORWARDED, Arrival, Fetch, to_plays
from stream_app.progress import FORMAT, check_format
from whoplays.compiled import Array, kernel
from whoplays.fields import PLAY_FIELDS

_ENVELOPE_BYTES = 256 * 1024
# `partition` and `offset` are the play's place on the plays topic.
ENVELOPE = pa.schema(
    [(name, pa.int64() if name == "timestamp" else pa.large_binary()) for name in PLAY_FIELDS]
    + [("partition", pa.int64()), ("offset", pa.int64())]
)


def seal(rows: pa.RecordBatch) -> Iterator[bytes]:
    """The rows as messages: the format's number, padded to eight bytes, then an Arrow record batch."""
    if rows.nbytes > _ENVELOPE_BYTES:
        yield from seal(rows[: len(rows) // 2])
        yield from seal(rows[len(rows) // 2 :])
    else:
        yield FORMAT.to_bytes(8, "little") + rows.select(ENVELOPE.names).serialize().to_pybytes()


def unseal(fetch: Fetch, partitions: int) -> tuple[Arrival, list[Any]]:
    """The plays in a fetch of the forwarded topic, and the records that are not envelopes."""
    batches, offsets, strays = [pa.RecordBatch.from_pylist([], ENVELOPE)], [0], []
    for record in fetch.records:
        try:
            batches.append(_open(record.value or b"", partitions))
            offsets.append(record.offset)
        except ValueError, OSError, EOFError:
            strays.append(record)
    rows = pa.concat_batches(batches)
    return Arrival(
        fetch.partition,
        FORWARDED,
        fetch.end,
        to_plays(rows),
        np.repeat(offsets, [len(batch) for batch in batches]),
        np.column_stack([rows["partition"], rows["offset"]]),
        fetch.records[0].timestamp / 1000 if fetch.records else None,
    ), strays


def _open(value: bytes, partitions: int) -> pa.RecordBatch:
    if value[1:8] != bytes(7):
        raise ValueError
    check_format(value[0])
    rows = pa.ipc.read_record_batch(pa.py_buffer(value)[8:], ENVELOPE)
    rows.validate(full=True)
    if rows["partition"].to_numpy().max() >= partitions:
        raise ValueError
    return rows


@kernel
def merge(sent_at: Array, timestamp: Array, starts: Array, unfinished: Array) -> Array:
    """The order in which a producer most likely sent the rows of several partitions, each of which keeps its own.

    Partition p has the rows from starts[p] to starts[p + 1]. The next row is the one that was sent first, or else
    played first. The order ends where an unfinished partition runs out, since its next row might be the earliest.
    """
    order, heads = np.empty(len(sent_at), np.int64), starts.copy()
    for count in range(len(order)):
        best = -1
        for part in range(len(unfinished)):
            row = heads[part]
            if row == starts[part + 1]:
                if unfinished[part]:
                    return order[:count]
            elif best < 0 or (sent_at[row], timestamp[row]) < (sent_at[heads[best]], timestamp[heads[best]]):
                best = part
        order[count] = heads[best]
        heads[best] += 1
    return order
