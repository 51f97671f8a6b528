"""Copies the plays that the archive lacks from Kafka."""

import hashlib
from bisect import bisect_right

import polars as pl
from kafka import KafkaAdminClient

from stream_app.connection import connected
from stream_app.formats import PlayFormats
from stream_app.reader import Messages, Reader, reading
from stream_app.settings import KafkaSettings
from stream_app.topics import Topics
from whoplays.models import ModelFolder, Overtaken
from whoplays.models.archive import FULL_PLAYS, Archive, Bookmark
from whoplays.plays import PLAY_SCHEMA
from whoplays_tools.training.job import tell


class _Replaced(Exception):
    """The Kafka topic is not the one that the bookmark was made in."""


def archive_new_plays(kafka: KafkaSettings, fields: str | None, archive: Archive, models: ModelFolder) -> None:
    with connected(KafkaAdminClient, kafka) as admin:
        topics = Topics(admin, kafka)
        source = f"{kafka.plays_topic} of cluster {topics.cluster_id}"
        if not topics.leaders(kafka.plays_topic):
            tell(f"There is no Kafka topic {kafka.plays_topic} yet.")
            return
    archive.begin()
    formats = PlayFormats(fields, kafka.schema_registry)
    while True:
        try:
            with reading(kafka, kafka.plays_topic) as reader:
                return _Copy(archive, models, formats, source).run(reader)
        except Overtaken:  # another trainer has moved the bookmark, or an account was erased
            continue


class _Copy:
    def __init__(self, archive: Archive, models: ModelFolder, formats: PlayFormats, source: str) -> None:
        self._archive, self._models, self._formats, self._source = archive, models, formats, source
        self._saved = archive.contents.read().content.bookmark

    def run(self, reader: Reader) -> None:
        try:
            self._copy(reader, self._saved)
        except _Replaced as reason:
            tell(f"{reason}. Reading it from the start, and passing over plays that the archive has.")
            self._copy(reader, Bookmark(self._source, {}, rereading=True))

    def _copy(self, reader: Reader, start: Bookmark) -> None:
        self._check(reader, start)
        # Each partition's last message is read again: a recreated Kafka topic has another at that offset.
        reader.seek({partition: offset for partition, (offset, _) in start.last.items()})
        last, frames, plays, rejects, reason = dict(start.last), [], 0, 0, ""
        for messages in reader.to_end():
            if not (values := _after(messages, last.get(messages.partition))):
                continue
            decoded = self._formats.decode(values)
            frames.append(decoded.plays.to_frame())
            plays, rejects = plays + len(decoded.plays), rejects + len(decoded.rejects)
            reason = reason or next(iter(decoded.rejects.values()), "")
            last[messages.partition] = (messages.offsets[-1], _digest(values[-1]))
            if sum(map(len, frames)) >= FULL_PLAYS:
                self._save(frames, Bookmark(self._source, dict(last), start.rereading))
                frames = []
        if frames or last != self._saved.last or self._saved.rereading:
            self._save(frames, Bookmark(self._source, last, start.rereading))
        if start.rereading:
            self._save([], Bookmark(self._source, last))
        tell(f"Read {plays:,} new plays from Kafka into {self._archive.store.url}.")
        if rejects:
            tell(f"Passed over {rejects:,} messages that are not plays. The first: {reason}")

    def _check(self, reader: Reader, start: Bookmark) -> None:
        if start.source not in ("", self._source):
            raise _Replaced(f"The archive was filled from {start.source}, and this is {self._source}")
        beginnings, ends = reader.beginnings(), reader.ends()
        if any(offset >= ends.get(partition, 0) for partition, (offset, _) in start.last.items()):
            raise _Replaced("The Kafka topic has been recreated: it ends before the place that the archive reached")
        if lost := sum(max(beginnings[partition] - offset - 1, 0) for partition, (offset, _) in start.last.items()):
            tell(f"Kafka deleted up to {lost:,} messages before they were archived. Train more often, or retain more.")

    def _save(self, frames: list[pl.DataFrame], bookmark: Bookmark) -> None:
        # The ledger is read after the contents, so an erasure is either obeyed here or overtakes this write.
        seen = self._archive.contents.read()
        if seen.content.bookmark != self._saved:
            raise Overtaken("Another trainer has archived these plays.")
        self._archive.append(
            seen, self._models.erased().without(pl.concat([PLAY_SCHEMA.to_frame(), *frames])), bookmark
        )
        self._saved = bookmark


def _after(messages: Messages, last: tuple[int, str] | None) -> list[bytes | None]:
    offset, digest = last or (-1, "")
    known = bisect_right(messages.offsets, offset)
    if known and messages.offsets[known - 1] == offset and _digest(messages.values[known - 1]) != digest:
        raise _Replaced("The Kafka topic has been recreated: it holds other messages than were archived")
    return messages.values[known:]


def _digest(value: bytes | None) -> str:
    return hashlib.sha256(value or b"").hexdigest()[:16]
