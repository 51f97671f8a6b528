"""What an account has played since the snapshot was trained, and who played it.

Packed, a memory is its format as four bytes and then six columns of int32, oldest play first. During a step
all the memories lie in one pool, to which plays are only appended: a range of the pool is therefore the memory
as it stood at some play, and recommendations can be made afterwards, all at once.
"""

from typing import Any, NamedTuple

import numpy as np

from whoplays.compiled import Array, inner
from whoplays.engine.state import FORMAT, copy
from whoplays.keys import find
from whoplays.snapshot.parts import LATEST_PLAYS, RECENT_PLAYS, Items

MAX_MEMORY = 2048
NEVER = 0xFFFFFFFF  # as the time after which plays are learned
COLUMNS = 6
KEY_HIGH, KEY_LOW, SECONDS, ITEM, GROUP, PERSON = range(COLUMNS)
PLAY_BYTES, MARK_BYTES = 4 * COLUMNS, 4
BLOCK = 32  # plays that are searched together
RECENT_FADE = np.exp(-np.arange(MAX_MEMORY) / RECENT_PLAYS).astype(np.float32)
LATEST_FADE = np.exp(-np.arange(MAX_MEMORY) / LATEST_PLAYS).astype(np.float32)


class Pool(NamedTuple):
    columns: Array
    raw: Array  # the same, as bytes
    span: Array  # where the account in hand begins and ends

    @classmethod
    def of(cls, plays: int) -> Pool:
        columns = np.empty((COLUMNS, plays), np.int32)
        return cls(columns, columns.view(np.uint8), np.zeros(2, np.int64))


@inner
def resolve(items: Items, key: int) -> tuple[int, int]:
    return with_group(items, find(items.lookup, key), key)


@inner
def with_group(items: Items, row: int, key: int) -> tuple[Any, Any]:
    """An item's row and group. An unknown item gets a negative number for both, by which it matches itself."""
    unknown = np.int32(key | -(1 << 31))
    return (row, items.group[row]) if row >= 0 else (unknown, unknown)


@inner
def unpack(pool: Pool, packed: Array) -> None:
    start, plays = pool.span[1], len(packed) // PLAY_BYTES
    for column in range(COLUMNS):
        copy(packed, MARK_BYTES + 4 * plays * column, pool.raw[column], 4 * start, 4 * plays)
    pool.span[0], pool.span[1] = start, start + plays


@inner
def pack(pool: Pool, packed: Array, at: int) -> int:
    for k in range(MARK_BYTES):
        packed[at + k] = FORMAT if k == 0 else 0
    at += MARK_BYTES
    for column in range(COLUMNS):
        at += copy(pool.raw[column], 4 * pool.span[0], packed, at, 4 * (pool.span[1] - pool.span[0]))
    return at


@inner
def append(pool: Pool, key: int, seconds: int, item: int, group: int, person: int) -> None:
    at, columns = pool.span[1], pool.columns
    columns[KEY_HIGH, at], columns[KEY_LOW, at], columns[SECONDS, at] = key >> 32, key, seconds
    columns[ITEM, at], columns[GROUP, at], columns[PERSON, at] = item, group, person
    pool.span[0], pool.span[1] = max(pool.span[0], at + 1 - MAX_MEMORY), at + 1


@inner
def rebase(pool: Pool, items: Items, until: int) -> None:
    """Move to a new snapshot: drop the plays that it has, and renumber the rest."""
    columns, end = pool.columns, pool.span[1]
    pool.span[1] = pool.span[0]
    for at in range(pool.span[0], end):
        seconds = columns[SECONDS, at] & 0xFFFFFFFF
        if seconds > until:
            key = (columns[KEY_HIGH, at] << 32) | (columns[KEY_LOW, at] & 0xFFFFFFFF)
            item, group = resolve(items, key)
            append(pool, key, seconds, item, group, columns[PERSON, at])


@inner
def search(column: Array, value: int, found: Array) -> int:
    """Fill `found` with the places of `value`, from the end backwards. Returns how many there are."""
    wanted, count, end = np.int32(value), 0, len(column)
    while end > 0 and count < len(found):
        block, hit = column[max(0, end - BLOCK) : end], False
        for k in range(len(block)):
            hit |= block[k] == wanted
        end -= len(block)
        if hit:
            for k in range(len(block) - 1, -1, -1):
                found[count] = end + k
                count += block[k] == wanted
                if count == len(found):
                    break
    return count
