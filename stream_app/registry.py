"""Reads schemas from a Confluent-compatible schema registry."""

import base64
import functools
import json
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen

import fastavro
from fastavro.schema import SchemaParseException, UnknownType

from whoplays.errors import WhoplaysError

FRAME = 5  # bytes before a message's body: a zero, then the schema's id


class RegistryUnavailable(WhoplaysError):
    """The fault is not the message's, so the message must wait and not be rejected."""


class Registry:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or url.count("@") != parts.netloc.count("@"):
            raise WhoplaysError(
                "--schema-registry must be a URL, such as https://registry.example.com:8081. "
                "In a password, write / as %2F, ? as %3F and # as %23."
            )
        login, _, host = parts.netloc.rpartition("@")
        self.url = f"{parts.scheme}://{host}{parts.path}".rstrip("/")
        self._login = base64.b64encode(unquote(login).encode()).decode()
        self.schema = functools.lru_cache(1024)(self._schema)

    def _schema(self, number: int) -> tuple[str, Any]:
        """The type of the schema with this id, and for AVRO the parsed schema of an array of framed messages."""
        found = self._get(f"/schemas/ids/{number}")
        if found is None:
            return "unknown to the registry", None
        if (kind := found.get("schemaType", "AVRO")) != "AVRO":
            return kind, None
        try:
            named: dict[str, Any] = {}
            frame = {"name": "frame", "type": {"type": "fixed", "name": "whoplays.Frame", "size": FRAME}}
            fields = [frame, {"name": "play", "type": self._resolve(found, named)}]
            framed = {"type": "record", "name": "Framed_", "fields": fields}
            # A record at the top lets fastavro keep the named types with it.
            run = {
                "type": "record",
                "name": "Run_",
                "fields": [{"name": "run", "type": {"type": "array", "items": framed}}],
            }
            return kind, fastavro.parse_schema(run, named)
        except SchemaParseException, UnknownType, ValueError:
            return "not valid Avro", None

    def _resolve(self, found: Any, named: dict[str, Any]) -> Any:
        """The schema as JSON, once the types that it refers to are in `named`."""
        for reference in found.get("references", ()):
            path = f"/subjects/{quote(reference['subject'], safe='')}/versions/{int(reference['version'])}"
            if reference["name"] not in named and (referred := self._get(path)):
                fastavro.parse_schema(self._resolve(referred, named), named)
        return json.loads(found["schema"])

    def _get(self, path: str) -> Any:
        """None if the registry itself says that there is no such thing."""
        request = Request(self.url + path, headers={"Accept": "application/vnd.schemaregistry.v1+json"})
        if self._login:
            request.add_unredirected_header("Authorization", f"Basic {self._login}")
        try:
            try:
                with urlopen(request, timeout=5) as response:
                    return json.load(response)
            except HTTPError as error:
                # A wrong URL gives 404 too, but not the registry's codes for a missing subject, version or schema.
                if error.code == 404 and json.load(error).get("error_code") in (40401, 40402, 40403):
                    return None
                raise
        except (OSError, HTTPException, ValueError) as error:
            raise RegistryUnavailable(
                f"Cannot read {self.url}{path}: {error}. Check --schema-registry, and the password in it."
            ) from error
