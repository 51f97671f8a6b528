"""The forms that a play takes on Kafka: JSON, and JSON or Avro behind Confluent's five-byte frame."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

from fastavro import schemaless_reader

from stream_app.registry import Registry
from whoplays.decoding import Decoded, Decoder, NotAPlay, check_size, parse_json

_FRAME = 5  # a zero byte, then the schema's id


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
        schemas = {frame: self._avro_schema(frame) for frame in {value[:_FRAME] for value in values}}
        if not any(schemas.values()):
            return self._decoder.read_json([value[_FRAME:] for value in values])
        return self._decoder.read_records(list(map(self._parse, values)))

    def _parse(self, value: Any) -> Any:
        if not _is_framed(value):
            return parse_json(value)
        if schema := self._avro_schema(value[:_FRAME]):
            return _parse_avro(value, schema)
        try:
            return parse_json(value[_FRAME:])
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
    return value is not None and len(value) > _FRAME and value[0] == 0


def _parse_avro(value: bytes, schema: Any) -> Any:
    check_size(value)
    try:
        return schemaless_reader(BytesIO(value[_FRAME:]), schema)
    except Exception as error:  # fastavro raises whatever the bad bytes happen to cause
        raise NotAPlay(f"the message does not fit its Avro schema ({type(error).__name__})") from error
