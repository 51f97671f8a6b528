"""Writes columns as Kafka record batches, and finds a key's partition.

The clients' builders take a Python call for each record, which would cost as much as answering the play.
"""

import struct
import time
from typing import NamedTuple

import numpy as np
from crc32c import crc32c

from whoplays.compiled import Array, brief, inner
from whoplays.texts import Texts

BATCH_BYTES = 512 * 1024  # brokers refuse more than about 1 MB by default
_OUTER = struct.Struct(">qiibI")  # base offset, length, leader epoch, magic, checksum of all that follows
_INNER = struct.Struct(
    ">hiqqqhii"
)  # attributes, last offset delta, two timestamps, producer id, epoch, sequence, count
_HEADER = _OUTER.size + _INNER.size
_FRAMING = 24  # at most this many bytes surround a record's key and value


class RecordBatch(NamedTuple):
    data: bytes
    records: int


def record_batches(keys: Texts, values: Texts, together: int = 1) -> list[RecordBatch]:
    """An empty key or value is written as null. Each run of `together` records stays in one batch, so is atomic."""
    sizes = (keys.offsets + values.offsets + _FRAMING * np.arange(keys.size + 1))[::together]
    batches, start, now = [], 0, int(1000 * time.time())
    while start < len(sizes) - 1:
        stop = max(start + 1, int(sizes.searchsorted(sizes[start] + BATCH_BYTES, "right")) - 1)
        count, out = (stop - start) * together, np.empty(_HEADER + sizes[stop] - sizes[start], np.uint8)
        data = out.data[: _write(keys, values, start * together, count, out)]
        _INNER.pack_into(data, _OUTER.size, 0, count - 1, now, now, -1, -1, -1, count)
        _OUTER.pack_into(data, 0, 0, len(data) - 12, -1, 2, crc32c(data[_OUTER.size :]))
        batches.append(RecordBatch(data.tobytes(), count))
        start = stop
    return batches


@inner
def _varint_size(number: int) -> int:
    size, rest = 1, number >> 6
    while rest:
        size, rest = size + 1, rest >> 7
    return size


@inner
def _put_varint(out: Array, at: int, number: int) -> int:
    """Zigzag, then seven bits to a byte."""
    rest = (number << 1) ^ (number >> 63)
    while rest > 127:
        out[at] = (rest & 127) | 128
        at, rest = at + 1, rest >> 7
    out[at] = rest
    return at + 1


@inner
def _put_text(out: Array, at: int, texts: Texts, row: int) -> int:
    start, length = texts.offsets[row], texts.offsets[row + 1] - texts.offsets[row]
    at = _put_varint(out, at, length if length else -1)
    for step in range(np.uint64(length)):  # unsigned indices let the copy vectorise
        out[np.uint64(at) + step] = texts.data[np.uint64(start) + step]
    return at + length


@brief
def _write(keys: Texts, values: Texts, first: int, count: int, out: Array) -> int:
    """Each record: its length, attributes, timestamp delta, offset delta, key, value and number of headers."""
    at = _HEADER
    for delta in range(count):
        row = first + delta
        key, value = keys.offsets[row + 1] - keys.offsets[row], values.offsets[row + 1] - values.offsets[row]
        at = _put_varint(out, at, 3 + _varint_size(delta) + _varint_size(key) + key + _varint_size(value) + value)
        out[at] = out[at + 1] = 0
        at = _put_text(out, _put_text(out, _put_varint(out, at + 2, delta), keys, row), values, row)
        out[at] = 0
        at += 1
    return at


@brief
def partitions_of(keys: Texts, partitions: int) -> Array:
    """Where Kafka's Java client sends each key: its 32-bit MurmurHash2, made positive, modulo the partitions."""
    found, mix, mask = np.empty(len(keys.offsets) - 1, np.int32), 0x5BD1E995, 0xFFFFFFFF
    for row in range(len(found)):
        start, end = keys.offsets[row], keys.offsets[row + 1]
        hashed = 0x9747B28C ^ (end - start)
        for at in range(start, end, 4):
            word = 0
            for byte in range(min(4, end - at)):
                word |= np.int64(keys.data[at + byte]) << (8 * byte)  # type: ignore[assignment]
            if end - at >= 4:
                word = word * mix & mask
                hashed = (hashed * mix ^ (word ^ word >> 24) * mix) & mask
            else:
                hashed = (hashed ^ word) * mix & mask
        hashed = (hashed ^ hashed >> 13) * mix & mask
        found[row] = ((hashed ^ hashed >> 15) & 0x7FFFFFFF) % partitions
    return found


def by_partition(keys: Texts, values: Texts, partitions: int) -> dict[int, list[RecordBatch]]:
    """The record batches for each partition that the keys hash to, in the order of the rows."""
    homes = partitions_of(keys, partitions)
    if len(homes) and homes.min() == homes.max():
        return {int(homes[0]): record_batches(keys, values)}
    rows = {home: np.flatnonzero(homes == home) for home in np.unique(homes).tolist()}
    return {home: record_batches(keys.take(chosen), values.take(chosen)) for home, chosen in rows.items()}
