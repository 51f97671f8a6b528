"""The forms that a play takes on Kafka: JSON, and JSON or Avro behind Confluent's five-byte frame."""

from collections.abc import Sequence
from io import BytesIO
from itertools import groupby
from typing import Any, cast

from fastavro import schemaless_reader, schemaless_writer

from stream_app.registry import FRAME, Registry
from whoplays.decoding import Decoded, Decoder, check_size, parse_json
from whoplays.field_values import NotAPlay


class PlayFormats:
    """Tells each message's form by its first bytes, so one Kafka topic may mix them."""

    def __init__(self, fields: str | None = None, registry: str | None = None) -> None:
        self._decoder = Decoder(fields)
        self._registry = Registry(registry) if registry else None

    def decode(self, values: Sequence[bytes | None]) -> Decoded:
        """Raises RegistryUnavailable if a schema is needed and cannot be had."""
        if values and _is_framed(values[0]):
            return self._decoder.decode(values, self._parse, self._read_framed)
        return self._decoder.decode(values, self._parse)

    def _read_framed(self, values: Sequence[Any]) -> Any:
        schemas = {frame: self._avro_schema(frame) for frame in {value[:FRAME] for value in values}}
        if not any(schemas.values()):
            return self._decoder.read_json([value[FRAME:] for value in values])
        if not all(schemas.values()):
            return self._decoder.read_records(list(map(self._parse, values)))
        runs = groupby(values, lambda value: value[:FRAME]) if len(schemas) > 1 else [(*schemas, values)]
        records = [record for frame, run in runs for record in _parse_avro(list(run), schemas[frame])]
        return self._decoder.read_records(records)

    def _parse(self, value: Any) -> Any:
        if not _is_framed(value):
            return parse_json(value)
        if schema := self._avro_schema(value[:FRAME]):
            return _parse_avro([value], schema)[0]
        try:
            return parse_json(value[FRAME:])
        except NotAPlay as reason:
            raise NotAPlay(f"{reason}{'' if self._registry else '; Avro needs --schema-registry'}") from None

    def _avro_schema(self, frame: bytes) -> Any:
        """None if JSON follows this frame."""
        if frame[:1] != b"\0":
            raise NotAPlay("the message has no frame")
        if self._registry is None:
            return None
        number = int.from_bytes(frame[1:])
        kind, schema = self._registry.schema(number)
        if kind not in ("AVRO", "JSON"):
            raise NotAPlay(f"schema {number} is {kind}; a play is Avro or JSON")
        return schema


def _is_framed(value: bytes | None) -> bool:
    return value is not None and len(value) > FRAME and value[0] == 0


def _parse_avro(values: list[bytes], schema: Any) -> list[Any]:
    """Messages of one schema, read as one Avro array, which is twice as fast. The frames show that they line up."""
    check_size(max(values, key=len))
    schemaless_writer(count := BytesIO(), "long", len(values))
    stream = BytesIO(b"".join([count.getvalue(), *values, b"\0"]))
    try:
        found = cast(Any, schemaless_reader(stream, schema))["run"]
        if stream.read(1) or {each["frame"] for each in found} != {values[0][:FRAME]}:
            raise EOFError
        return [each["play"] for each in found]
    except Exception as error:  # fastavro raises whatever the bad bytes happen to cause
        raise NotAPlay("the message does not fit its Avro schema") from error
