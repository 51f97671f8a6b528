"""A partition's progress: how far its states reach, and what it has promised to do next."""

import secrets

import msgspec

from whoplays.errors import WhoplaysError
from whoplays.settings import EngineSettings

FORMAT = 1


class Rules(msgspec.Struct, frozen=True):
    """All that an answer depends on, besides the account's state and the play."""

    snapshot: str
    withdrawn: int
    settings: EngineSettings


class Promise(msgspec.Struct):
    """Answer the plays of `source` before the offset `end` by these rules."""

    source: int
    end: int
    rules: Rules


class Progress(msgspec.Struct):
    """Stored in the changelog. A promise gets there before any of its answers is sent, so whoever resumes after a
    crash takes the same plays in the same order by the same rules, and repeats the same answers.
    """

    offsets: list[int]  # for each source, the offset before which the changelog holds the effect of every play
    origins: list[int]  # for each partition of the plays topic, the offset before which its forwarded plays were taken
    promises: list[Promise] = []
    lineage: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))  # tells a changelog from its successor

    def promise(self, promise: Promise) -> None:
        if self.promises and (self.promises[-1].source, self.promises[-1].rules) == (promise.source, promise.rules):
            self.promises.pop()
        self.promises.append(promise)

    def to_bytes(self) -> bytes:
        return bytes([FORMAT]) + msgspec.msgpack.encode(self)

    @classmethod
    def from_bytes(cls, value: bytes) -> Progress:
        check_format(value[0])
        return msgspec.msgpack.decode(value[1:], type=cls)


def check_format(found: int) -> None:
    if found != FORMAT:
        raise WhoplaysError(
            f"The state or its changelog is in format {found}, and this whoplays reads format {FORMAT}. "
            "Run the version that wrote it, or start afresh under another --group."
        )
