"""Checks the broker, the Kafka topics, the model and a sample of plays, and says what to fix. It changes nothing."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from kafka import KafkaAdminClient

from stream_app.connection import connected
from stream_app.formats import PlayFormats
from stream_app.model_watch import snapshot_age
from stream_app.reader import reading
from stream_app.records import partitions_of
from stream_app.settings import KafkaSettings
from stream_app.topics import Topics
from whoplays.errors import WhoplaysError
from whoplays.models import ModelFolder
from whoplays.snapshot import Snapshot

_SAMPLE = 500  # the last messages of each partition
_OLD_DAYS = 7


class Finding(NamedTuple):
    verdict: Literal["ok", "note", "fix"]
    subject: str
    text: str


def examine(kafka: KafkaSettings, model: str | None, fields: str | None) -> list[Finding]:
    findings: list[Finding] = []

    @contextmanager
    def checking(subject: str) -> Iterator[None]:
        try:
            yield
        except (WhoplaysError, OSError) as error:
            findings.append(Finding("fix", subject, str(error)))

    snapshot, counts = None, {}
    with checking("broker"), connected(KafkaAdminClient, kafka) as admin:
        topics = Topics(admin, kafka)
        findings.append(Finding("ok", "broker", f"{kafka.broker} answers, in a cluster of {topics.brokers}."))
        with checking("topics"):
            counts = {name: len(topics.leaders(name)) for name in kafka.topics}
            findings.extend(_topics(topics, kafka, counts))
    with checking("model"):
        snapshot = ModelFolder(model).load() if model else None
        findings.append(_model(snapshot))
    if counts.get(kafka.plays_topic):
        with checking("plays"):
            findings.extend(_plays(kafka, PlayFormats(fields, kafka.schema_registry), snapshot))
    return findings


def _topics(topics: Topics, kafka: KafkaSettings, counts: dict[str, int]) -> Iterator[Finding]:
    for name, count in counts.items():
        if not count:
            topics.create(name, counts[kafka.plays_topic] or 1, pretend=True)
            yield Finding("note", "topics", f"{name} does not exist yet. A worker will create it.")
        elif lacking := topics.lacking_rights(name):
            yield Finding("fix", "topics", f"A worker needs the right to {' and '.join(lacking)} {name}.")
        elif min(topics.leaders(name).values()) < 0:
            yield Finding("fix", "topics", f"A partition of {name} has no leader. Check the brokers.")
        else:
            yield Finding("ok", "topics", f"{name} has {count} partitions.")
    if counts[kafka.plays_topic]:
        topics.check(counts)


def _model(snapshot: Snapshot | None) -> Finding:
    if snapshot is None:
        return Finding("note", "model", "Not checked. Give --model.")
    days = snapshot_age(snapshot) / 86_400
    if days > _OLD_DAYS:
        return Finding("note", "model", f"Snapshot {snapshot.version} is {days:.0f} days old. Is the trainer running?")
    return Finding("ok", "model", f"Snapshot {snapshot.version} is whole, and {24 * days:.1f} hours old.")


def _plays(kafka: KafkaSettings, formats: PlayFormats, snapshot: Snapshot | None) -> Iterator[Finding]:
    reasons: Counter[str] = Counter()
    total = keyed = known_items = known_accounts = 0
    with reading(kafka, kafka.plays_topic) as reader:
        ends = reader.ends()
        reader.seek({partition: end - _SAMPLE for partition, end in ends.items()})
        for messages in reader.to_end():
            plays, rows, rejects = formats.decode(messages.values)
            reasons.update(rejects.values())
            total += len(plays)
            accounts = plays.account_id.to_bytes()
            at_home = partitions_of(plays.account_id, len(ends)) == messages.partition
            keyed += sum(home and messages.keys[row] == key for home, row, key in zip(at_home, rows, accounts))
            if snapshot:
                known_items += int((snapshot.items.lookup.rows(plays.item_id) >= 0).sum())
                known_accounts += int((snapshot.accounts.lookup.rows(plays.account_id) >= 0).sum())
    if reasons:
        ((reason, count),) = reasons.most_common(1)
        yield Finding(
            "fix",
            "plays",
            f"{reasons.total():,} of the last {reasons.total() + total:,} messages are not plays. For {count:,}, "
            f"{reason}. Mend the producer, or give --fields if it has other names for the fields.",
        )
    elif total:
        yield Finding("ok", "plays", f"The last {total:,} messages are all plays.")
    else:
        yield Finding("note", "plays", f"{kafka.plays_topic} has no messages yet.")
    if keyed < total:
        yield Finding(
            "note",
            "plays",
            f"{1 - keyed / total:.0%} will be forwarded between workers, which is slower. To avoid that, key each play "
            "by its account_id and partition by murmur2 (in librdkafka, partitioner=murmur2_random).",
        )
    for kind, known in (("items", known_items), ("accounts", known_accounts)):
        if snapshot and known < total / 4:
            share = f"The model knows the {kind} of only {known / total:.0%} of them."
            yield Finding("note", "plays", f"{share} Retrain, and check that the history has the same ids.")
