"""A small JSON file of a shared folder, which is cheap to poll and safe to change from several processes."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from whoplays.errors import WhoplaysError
from whoplays.models.store import Store

FORMAT = 1


class Overtaken(WhoplaysError):
    """Another process changed the folder first."""


class Seen[Content: msgspec.Struct](NamedTuple):
    content: Content
    stamp: str | None


class _Envelope(msgspec.Struct):
    format: int
    content: msgspec.Raw = msgspec.Raw()
    change: str = ""  # random, so that no two writes have the same bytes, and so the same ETag


class Document[Content: msgspec.Struct]:
    """An absent file reads as `kind()`."""

    def __init__(self, store: Store, name: str, kind: type[Content]) -> None:
        self._store, self._name, self._kind = store, name, kind
        self._seen = Seen(kind(), None)

    def read(self) -> Seen[Content]:
        """The very same object for as long as the file is unchanged."""
        seen, stamp = self._seen, self._store.stamp(self._name)
        if stamp != seen.stamp:  # the stamp is taken first, so it is never newer than the content
            seen = self._seen = Seen(self._decode(self._store.read(self._name)), stamp)
        return seen

    def replace(self, seen: Seen[Content], content: Content) -> None:
        """Raises Overtaken if the file has changed since it was `seen`."""
        envelope = _Envelope(FORMAT, msgspec.Raw(msgspec.json.encode(content)), secrets.token_hex(8))
        if not self._store.swap(self._name, msgspec.json.encode(envelope), seen.stamp):
            raise Overtaken(f"Another process changed {self._store.url} meanwhile, and its change stands. Try again.")

    def change(self, edit: Callable[[Content], Content]) -> Content:
        """Apply `edit`, again if need be, until it lands on the latest content."""
        while True:
            seen = self.read()
            try:
                if (content := edit(seen.content)) != seen.content:
                    self.replace(seen, content)
            except Overtaken:
                continue
            return content

    def _decode(self, stored: bytes | None) -> Content:
        if stored is None:
            return self._kind()
        where = f"{self._store.url}/{self._name}"
        try:
            envelope = msgspec.json.decode(stored, type=_Envelope)
            if envelope.format != FORMAT:
                raise WhoplaysError(f"{where} has format {envelope.format}, not {FORMAT}. Upgrade whoplays.")
            return msgspec.json.decode(envelope.content, type=self._kind)
        except msgspec.DecodeError as error:
            raise WhoplaysError(f"{where} is damaged ({error}). Restore it from a backup.") from error
