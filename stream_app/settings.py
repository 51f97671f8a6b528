"""How to reach Kafka, and how a worker runs. Each field is also a command-line option."""

import re
from dataclasses import dataclass
from typing import Literal

from whoplays.errors import WhoplaysError
from whoplays.fields import FIELDS_HELP
from whoplays.settings import Settings, setting


@dataclass(frozen=True, repr=False)  # a generated repr would show the secrets
class KafkaSettings(Settings):
    """The cluster, the credentials and the names of the Kafka topics."""

    broker: str | None = setting(None, "Kafka's HOST:PORT, or several with commas between.")
    tls: bool = setting(False, "Connect with TLS. Each of the other --tls options turns it on too.")
    tls_ca: str | None = setting(None, "PEM file of the authority that signed the brokers' certificates.")
    tls_cert: str | None = setting(None, "PEM file of this client's certificate, where brokers ask for one.")
    tls_key: str | None = setting(None, "PEM file of that certificate's key.")
    tls_key_password: str | None = setting(None, "The key's password. Prefer WHOPLAYS_TLS_KEY_PASSWORD.")
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = setting("PLAIN", "How to log in.")
    sasl_username: str | None = setting(None, "Log in with SASL, under this name.")
    sasl_password: str | None = setting(None, "That user's password. Prefer WHOPLAYS_SASL_PASSWORD.")
    schema_registry: str | None = setting(None, "URL of the schema registry for Avro plays; may hold USER:PASSWORD@.")
    group: str = setting("whoplays", "The workers' consumer group.")
    plays_topic: str = setting("plays", "The Kafka topic of plays.")
    assignments_topic: str = setting("user-assignments", "The Kafka topic of assignments.")
    sessions_topic: str = setting("sessions", "The Kafka topic of closed sessions.")
    rejected_topic: str = setting("plays-rejected", "The Kafka topic of messages that are not plays.")
    changelog_topic: str | None = setting(None, "The Kafka topic that backs the state.  [default: GROUP-changelog]")
    forwarded_topic: str | None = setting(
        None, "The Kafka topic on which workers pass plays to each other.  [default: GROUP-forwarded]"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.sasl_username is None) != (self.sasl_password is None):
            raise WhoplaysError("--sasl-username and --sasl-password (or WHOPLAYS_SASL_PASSWORD) go together.")
        if self.tls_key and not self.tls_cert:
            raise WhoplaysError("--tls-key needs --tls-cert.")
        for name in self.topics:
            if not re.fullmatch(r"[\w.-]{1,249}", name, re.ASCII):
                raise WhoplaysError(f"{name!r} cannot name a Kafka topic. Use letters, digits, '.', '_' and '-'.")
            if self.topics.count(name) > 1:
                raise WhoplaysError(f"Two Kafka topics are both named {name!r}. Give each its own name.")

    @property
    def servers(self) -> list[str]:
        if not self.broker:
            raise WhoplaysError("Say where Kafka is, with --broker HOST:PORT or WHOPLAYS_BROKER.")
        servers = [server.strip() for server in self.broker.split(",")]
        if not all(re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", server) for server in servers):
            raise WhoplaysError("--broker must be HOST:PORT, such as localhost:9092, or several with commas between.")
        return servers

    @property
    def changelog(self) -> str:
        return self.changelog_topic or f"{self.group}-changelog"

    @property
    def forwarded(self) -> str:
        return self.forwarded_topic or f"{self.group}-forwarded"

    @property
    def topics(self) -> list[str]:
        public = [self.plays_topic, self.assignments_topic, self.sessions_topic, self.rejected_topic]
        return [*public, self.changelog, self.forwarded]


@dataclass(frozen=True)
class WorkerSettings(Settings):
    """What a worker needs besides Kafka, a model and the engine's settings."""

    state: str = setting("whoplays-state", "Folder for this machine's copy of the accounts' states.")
    fields: str | None = setting(None, FIELDS_HELP)
    partitions: int = setting(4, "Partitions of the plays topic, if it has to be created.", 1)
    expire_days: float = setting(90.0, "Forget an account's state after this many days with no play.", 1e-6)
    http_host: str = setting("127.0.0.1", "Address on which /live, /ready and /metrics are served.")
    http_port: int | None = setting(None, "Their port; 0 takes any.  [default: the first free from 8066]", 0, 65535)
    stalled_after: float = setting(60.0, "Seconds without progress after which /live fails.", 1)
    log_format: Literal["auto", "json", "text"] = setting("auto", "auto: text on a terminal, otherwise JSON lines.")
