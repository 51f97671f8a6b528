"""64-bit keys of ids, and tables that find a key's row.

Snapshots and account states store these keys, so the hash is part of both formats and must never change.
"""

import binascii
from typing import NamedTuple

import numpy as np

from whoplays.compiled import Array, brief, inner
from whoplays.texts import Texts, frozen


@inner
def combine(first: int, second: int) -> int:
    """One key from two: the SplitMix64 finaliser of `first * 0x9E3779B97F4A7C15 + second`."""
    x = np.uint64(first) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(second)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(x ^ (x >> np.uint64(31)))  # type: ignore[return-value]


@inner
def key_of(texts: Texts, row: int) -> int:
    """FNV-1a of the row's bytes, combined with their number. The empty text has the key 0."""
    start, end = texts.offsets[row], texts.offsets[row + 1]
    x = np.uint64(0xCBF29CE484222325)
    for at in range(start, end):
        x = (x ^ np.uint64(texts.data[at])) * np.uint64(0x100000001B3)
    return combine(np.int64(x), end - start) if end > start else 0  # type: ignore[arg-type]


@brief
def keys_of(texts: Texts) -> Array:
    keys = np.empty(len(texts.offsets) - 1, np.int64)
    for row in range(len(keys)):
        keys[row] = key_of(texts, row)
    return keys


def hexadecimal(keys: Array) -> Texts:
    digits = binascii.hexlify(keys.astype(">i8").data)
    return Texts.over(np.frombuffer(digits, np.uint8), np.arange(0, len(digits) + 1, 16))


class Lookup(NamedTuple):
    """An open-addressed table: `slots` holds rows of `keys`, or -1, and its size is a power of two."""

    keys: Array
    slots: Array

    @classmethod
    def of(cls, ids: Texts) -> Lookup:
        keys = keys_of(ids)
        return cls(frozen(keys), frozen(distinct(keys)[2]))

    def rows(self, ids: Texts) -> Array:
        """Each id's row, or -1."""
        return find_all(self, keys_of(ids))


@inner
def find(lookup: Lookup, key: int) -> int:
    """The key's row, or -1."""
    mask = len(lookup.slots) - 1
    slot = key & mask
    while lookup.slots[slot] >= 0 and lookup.keys[lookup.slots[slot]] != key:
        slot = (slot + 1) & mask
    return lookup.slots[slot]


@brief
def find_all(lookup: Lookup, keys: Array) -> Array:
    rows = np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        rows[at] = find(lookup, keys[at])
    return rows


@brief
def distinct(keys: Array) -> tuple[Array, Array, Array]:
    """Number the distinct keys as they first appear: each one's first row, each row's number, and the slots."""
    size = 2
    while size < 2 * len(keys):
        size *= 2
    slots, firsts, numbers = np.empty(size, np.int32), np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    for slot in range(size):
        slots[slot] = -1
    found = 0
    for row in range(len(keys)):
        slot = keys[row] & (size - 1)
        while slots[slot] >= 0 and keys[slots[slot]] != keys[row]:
            slot = (slot + 1) & (size - 1)
        if slots[slot] < 0:
            slots[slot], firsts[found], numbers[row] = row, row, found
            found += 1
        else:
            numbers[row] = numbers[slots[slot]]
    return firsts[:found], numbers, slots
