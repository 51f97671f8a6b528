"""Finds the Kafka topics, creates those that are missing, and refuses a layout that would corrupt state."""

import time
from collections.abc import Iterable
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer, errors
from kafka.admin import ConfigResource

from stream_app.connection import connected
from stream_app.settings import KafkaSettings
from whoplays.errors import WhoplaysError

_DAY_MS = 86_400_000
# Compaction is what removes an erased account's old records, so it must run even on a quiet partition.
CHANGELOG_CONFIG = {
    "cleanup.policy": "compact",
    "segment.bytes": str(128 * 2**20),
    "segment.ms": str(_DAY_MS),
    "max.compaction.lag.ms": str(_DAY_MS),
}


class Topics:
    """The Kafka topics of one deployment, seen through a KafkaAdminClient."""

    def __init__(self, admin: KafkaAdminClient, kafka: KafkaSettings) -> None:
        self._admin, self._kafka = admin, kafka
        cluster = admin.describe_cluster()
        self.cluster_id: str = cluster["cluster_id"]
        self.brokers = len(cluster["brokers"])
        self._embedded = self.cluster_id.startswith("mockCluster")

    def leaders(self, name: str) -> dict[int, int]:
        """The broker that leads each partition. Empty if there is no such Kafka topic."""
        (found,) = self._admin.describe_topics([name])
        if errors.for_code(found["error_code"]) is errors.TopicAuthorizationFailedError:
            raise WhoplaysError(
                f"This user may not see the Kafka topic {name}. Ask for the right, or name another with its "
                "--*-topic option."
            )
        return {partition["partition_index"]: partition["leader_id"] for partition in found["partitions"]}

    def lacking_rights(self, name: str) -> list[str]:
        """Which of the rights that a worker needs on this Kafka topic the user lacks, as far as the broker says."""
        kafka, (found,) = self._kafka, self._admin.describe_topics([name])
        needed = {kafka.plays_topic: ["read"], kafka.changelog: ["read", "write"], kafka.forwarded: ["read", "write"]}
        granted = found.get("authorized_operations")
        return [right for right in needed.get(name, ["write"]) if granted and right.upper() not in granted]

    def ensure(self, name: str, partitions: int) -> int:
        """Create the Kafka topic with this many partitions, unless it exists. Returns how many it has."""
        if not (found := self.leaders(name)):
            self.create(name, partitions)
            deadline = time.monotonic() + 30
            while not (found := self.leaders(name)) or min(found.values()) < 0:
                if time.monotonic() > deadline:
                    raise WhoplaysError(f"The new Kafka topic {name} has no leader after 30 s. Check the brokers.")
                time.sleep(0.02)
        return len(found)

    def prepare(self, partitions: int) -> dict[str, int]:
        """Make sure that a worker can run. Returns the number of partitions of each Kafka topic."""
        partitions = self.ensure(self._kafka.plays_topic, partitions)
        # Checked first too, lest a missing Kafka topic be created to match a count that has changed.
        self.check({name: len(self.leaders(name)) for name in self._kafka.topics})
        counts = {name: self.ensure(name, partitions) for name in self._kafka.topics}
        self.check(counts)
        return counts

    def check(self, counts: dict[str, int]) -> None:
        """Raise unless the workers' own Kafka topics, where they exist, fit the plays."""
        kafka = self._kafka
        for name in (kafka.changelog, kafka.forwarded):
            if counts[name] and counts[name] != counts[kafka.plays_topic]:
                raise repartitioned(kafka, counts[kafka.plays_topic], name, counts[name])
        if counts[kafka.changelog] and (policy := self._cleanup_policy(kafka.changelog)) not in (None, "compact"):
            raise WhoplaysError(
                f"The Kafka topic {kafka.changelog} has cleanup.policy={policy}, so Kafka would delete the state of "
                "accounts that are still in use. Set cleanup.policy=compact on it."
            )

    def _cleanup_policy(self, name: str) -> str | None:
        """None if the broker will not say."""
        if self._embedded:
            return None
        asked = ConfigResource("TOPIC", name, {"cleanup.policy": None})
        try:
            found: Any = self._admin.describe_configs([asked], config_filter="all")
        except errors.AuthorizationError:
            return None
        return found.get("topic", {}).get(name, {}).get("cleanup.policy", {}).get("value")

    def create(self, name: str, partitions: int, pretend: bool = False) -> None:
        """With `pretend`, only raise if Kafka would refuse."""
        if self._embedded:  # it has no request for this, but creates what a producer asks about
            if not pretend:
                with connected(KafkaProducer, self._kafka, enable_idempotence=False) as producer:
                    producer.partitions_for(name)
            return
        config = CHANGELOG_CONFIG if name == self._kafka.changelog else {}
        wanted = {"num_partitions": partitions, "replication_factor": min(3, self.brokers), "configs": config}
        try:
            self._admin.create_topics({name: wanted}, validate_only=pretend)
        except errors.TopicAlreadyExistsError:
            pass  # another worker was quicker
        except errors.BrokerResponseError as error:
            raise WhoplaysError(
                f"The Kafka topic {name} does not exist, and Kafka will not create it ({type(error).__name__}). "
                f"Have it created with {_describe(partitions, config.items())}, or name another with its "
                "--*-topic option."
            ) from error


def repartitioned(kafka: KafkaSettings, plays: int, name: str, other: int) -> WhoplaysError:
    return WhoplaysError(
        f"The Kafka topic {kafka.plays_topic} has {plays} partitions, but {name} was set up for {other}. An account's "
        "state lives in the partition that its id hashes to, so the counts must match and cannot change. To go on: "
        f"(1) stop every worker; (2) delete the Kafka topics {kafka.changelog} and {kafka.forwarded}, and each "
        "worker's --state folder; (3) start the workers. They resume at the group's offsets. Open sessions start "
        "afresh; people and their ids are in the model, and stay. If plays were being forwarded, first move the "
        "group's offsets back a minute, for those that were on their way."
    )


def _describe(partitions: int, config: Iterable[tuple[str, str]]) -> str:
    return ", ".join([f"{partitions} partitions", *(f"{key}={value}" for key, value in config)])
