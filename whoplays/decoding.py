"""Turns a batch of raw messages into plays, and says why each of the others is not one."""

import re
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from whoplays.compiled import Array
from whoplays.field_values import REQUIRED, NotAPlay, read_id, read_ids, read_time, read_times
from whoplays.fields import PLAY_FIELDS, parse_fields
from whoplays.plays import Plays
from whoplays.texts import Texts

MAX_MESSAGE_BYTES = 256 * 1024
MAX_NESTING = 100

_PART = 200
_IDS = ("event_id", "account_id", "item_id", "device_id")
_NOT_BRACKETS = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)
_JSON = msgspec.json.Decoder()


class Decoded(NamedTuple):
    """`rows` has each play's place in the batch; `rejects` maps the other places to reasons."""

    plays: Plays
    rows: Array
    rejects: dict[int, str]


def parse_json(value: bytes | None) -> Any:
    if value is None:
        raise NotAPlay("the message has no value")
    _check_limits(value)
    try:
        return _JSON.decode(value)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise NotAPlay(f"the message is not JSON ({error})") from error


class Decoder:
    """Reads plays whose fields are named as `fields` says, in the form of the --fields option.

    A batch is first read whole, as columns. If that fails it is read in parts, and a part that fails one by one.
    """

    def __init__(self, fields: str | None = None) -> None:
        names = parse_fields(fields)
        self._paths = {field: names.get(field, field).split(".") for field in PLAY_FIELDS}
        shape, attributes = _shape(self._paths)
        self._decode: Callable[[bytes], Any] = msgspec.json.Decoder(shape).decode
        self._getters = {field: attrgetter(attributes[field]) for field in PLAY_FIELDS}

    def decode(
        self,
        values: Sequence[bytes | None],
        parse: Callable[[Any], Any] = parse_json,
        read: Callable[[Sequence[Any]], Plays] | None = None,
    ) -> Decoded:
        """From JSON messages, or from others given a way to `parse` one into a dictionary and to `read` many."""
        try:
            return Decoded((read or self.read_json)(values), np.arange(len(values)), {})
        except ValueError, TypeError, AttributeError, OverflowError, msgspec.DecodeError:
            if len(values) <= _PART:
                return self._decode_each(values, parse)
        parts = {at: self.decode(values[at : at + _PART], parse, read) for at in range(0, len(values), _PART)}
        return Decoded(
            joined([part.plays for part in parts.values()]),
            np.concatenate([at + part.rows for at, part in parts.items()]),
            {at + row: reason for at, part in parts.items() for row, reason in part.rejects.items()},
        )

    def _decode_each(self, values: Sequence[Any], parse: Callable[[Any], Any]) -> Decoded:
        found, rows, rejects = [], [], {}
        for row, value in enumerate(values):
            try:
                found.append(self._fields(parse(value)))
                rows.append(row)
            except NotAPlay as reason:
                rejects[row] = str(reason)
        event, account, item, time, device = zip(*found) if found else [()] * len(PLAY_FIELDS)
        plays = Plays.of(Texts.of(event), Texts.of(account), Texts.of(item), np.array(time, np.int64), Texts.of(device))
        return Decoded(plays, np.array(rows, np.int64), rejects)

    def read_json(self, values: Sequence[Any]) -> Plays:
        """Raises unless every message is a play."""
        if max(map(len, values), default=0) > 2 * MAX_NESTING:
            for value in values:
                _check_limits(value)
        messages = list(map(self._decode, values))
        return _from_columns({field: list(map(get, messages)) for field, get in self._getters.items()})

    def read_records(self, records: Sequence[Any]) -> Plays:
        """Raises unless every dictionary is a play."""
        columns = {field: list(records) for field in PLAY_FIELDS}
        for field, path in self._paths.items():
            for part in path:
                columns[field] = [None if each is None else each.get(part) for each in columns[field]]
        return _from_columns(columns)

    def _fields(self, message: Any) -> list[Any]:
        if not isinstance(message, dict):
            raise NotAPlay("the message is not an object")
        fields: list[Any] = []
        for field, path in self._paths.items():
            name, value = ".".join(path), _at(message, path)
            if value in (None, "") and field in REQUIRED:
                raise NotAPlay(f"{name} is missing or empty")
            fields.append(read_time(value, name) if field == "timestamp" else read_id(value, name))
        return fields


def joined(batches: Sequence[Plays]) -> Plays:
    if len(batches) == 1:
        return batches[0]
    event, account, item, device = (Texts.joined([getattr(plays, name) for plays in batches]) for name in _IDS)
    return Plays.of(event, account, item, np.concatenate([plays.timestamp for plays in batches]), device)


def _at(value: Any, path: list[str]) -> Any:
    for part in path:
        value = value.get(part) if isinstance(value, dict) else None
    return value


def _from_columns(columns: dict[str, list[Any]]) -> Plays:
    event, account, item, device = (read_ids(columns[name], name) for name in _IDS)
    return Plays.of(event, account, item, read_times(columns["timestamp"]), device)


def check_size(value: bytes) -> None:
    if len(value) > MAX_MESSAGE_BYTES:
        raise NotAPlay(f"the message has {len(value):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}")


def _check_limits(value: bytes) -> None:
    check_size(value)
    if value.count(b"{") + value.count(b"[") > MAX_NESTING:
        brackets = np.frombuffer(_NOT_BRACKETS.sub(b"", value), np.uint8)
        if np.where(np.isin(brackets, list(b"[{")), 1, -1).cumsum().max(initial=0) > MAX_NESTING:
            raise NotAPlay(f"the message is nested more than {MAX_NESTING} deep")


def _shape(paths: dict[str, list[str]]) -> tuple[type, dict[str, str]]:
    """A struct type that holds just these paths of a JSON object, and each field's dotted attribute in it."""
    members: list[tuple[str, Any, Any]] = []
    attributes: dict[str, str] = {}
    for number, name in enumerate(dict.fromkeys(path[0] for path in paths.values())):
        below = {field: path[1:] for field, path in paths.items() if path[0] == name}
        if all(below.values()):
            inner, found = _shape(below)
            members.append((f"f{number}", inner, msgspec.field(default=inner(), name=name)))
            attributes |= {field: f"f{number}.{attribute}" for field, attribute in found.items()}
        else:
            members.append((f"f{number}", str | int | float | None, msgspec.field(default=None, name=name)))
            attributes |= dict.fromkeys(below, f"f{number}")
    return msgspec.defstruct("Shape", members, frozen=True, gc=False), attributes
