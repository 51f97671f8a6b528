"""Reads the ids and timestamps of messages: one value, or a whole column that must be free of faults."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from types import NoneType
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa

from whoplays.compiled import Array
from whoplays.plays import EARLIEST_MS, EPOCH_SECONDS_BELOW, LATEST_MS, MAX_ID_BYTES
from whoplays.texts import Texts

REQUIRED = ("account_id", "item_id", "timestamp")
_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
_NUMBER = re.compile(r"\d+(\.\d+)?", re.ASCII)


class NotAPlay(ValueError):
    """Its text is the reason that goes with the rejected message."""


def read_ids(values: list[Any], field: str) -> Texts:
    if not set(map(type, values)) <= {str, NoneType}:
        values = [str(value) if type(value) is int else read_id(value, field) for value in values]
    ids = Texts.of(values)
    lengths = ids.lengths
    if lengths.max(initial=0) > MAX_ID_BYTES or (field in REQUIRED and not lengths.all()):
        raise NotAPlay(f"{field} is empty or too long")
    return ids


def read_id(value: Any, name: str) -> str | None:
    if value is None:
        return None
    if isinstance(value, float) and math.isfinite(value):
        value = int(value) if value.is_integer() else value
    elif isinstance(value, bool) or not isinstance(value, str | int | UUID | Decimal):
        raise NotAPlay(f"{name} is neither text nor a number")
    if len(str(value).encode()) > MAX_ID_BYTES:
        raise NotAPlay(f"{name} is longer than {MAX_ID_BYTES:,} bytes")
    return str(value)


def read_times(values: list[Any]) -> Array:
    kinds, times = set(map(type, values)), None
    if kinds == {int}:
        times = np.array(values, np.int64).clip(-1)
        times = np.where(times < EPOCH_SECONDS_BELOW, times * 1000, times)
    elif kinds == {str}:
        with suppress(pa.ArrowInvalid):  # Arrow reads what most producers send: a date and time with its zone
            times = pa.array(values, pa.string()).cast(pa.timestamp("us", "UTC")).view(pa.int64()).to_numpy() // 1000
    elif kinds == {datetime} and all(value.tzinfo for value in values):
        times = np.array([(value - _EPOCH) // _MILLISECOND for value in values], np.int64)
    if times is None:
        times = np.array([read_time(value, "timestamp") for value in values], np.int64)
    if len(times) and not EARLIEST_MS <= times.min() <= times.max() <= LATEST_MS:
        raise NotAPlay("timestamp is out of range")
    return times


def read_time(value: Any, name: str) -> int:
    """In epoch milliseconds."""
    given = value
    try:
        if isinstance(value, str):
            value = float(value) if _NUMBER.fullmatch(value) else datetime.fromisoformat(value.upper())
        if isinstance(value, datetime):
            time = ((value if value.tzinfo else value.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND
        elif type(value) in (int, float):
            time = round(value * 1000 if value < EPOCH_SECONDS_BELOW else value)
        else:
            raise ValueError
    except ValueError, OverflowError:
        raise NotAPlay(f"{name} is neither ISO 8601 nor epoch seconds or milliseconds: {given!r:.60}") from None
    if not EARLIEST_MS <= time <= LATEST_MS:
        raise NotAPlay(f"{name} is not between the years 1970 and 9999: {given!r:.60}")
    return time
