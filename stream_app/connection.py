"""Opens kafka-python's clients, and words their failures for the user."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from logging.handlers import BufferingHandler
from typing import Any

from kafka import errors

from stream_app.settings import KafkaSettings
from whoplays.errors import WhoplaysError

# Every later broker speaks the protocol of Kafka 2.3, and the embedded one garbles its refusal of a newer handshake.
_OPTIONS = {"api_version": (2, 3), "bootstrap_timeout_ms": 10_000}


def tls_context(kafka: KafkaSettings) -> ssl.SSLContext | None:
    """Verifies the broker's certificate and host name. None if TLS is off."""
    if not (kafka.tls or kafka.tls_ca or kafka.tls_cert):
        return None
    try:
        context = ssl.create_default_context(cafile=kafka.tls_ca)
        if kafka.tls_cert:
            context.load_cert_chain(kafka.tls_cert, kafka.tls_key, kafka.tls_key_password or "")
    except OSError as error:
        files = ", ".join(filter(None, (kafka.tls_ca, kafka.tls_cert, kafka.tls_key)))
        raise WhoplaysError(f"Cannot load {files}: {error}. Check that each is PEM, and the key's password.") from error
    return context


def client_options(kafka: KafkaSettings) -> dict[str, Any]:
    """The keyword arguments that kafka-python's and aiokafka's clients share."""
    context = tls_context(kafka)
    protocol = ("SASL_" if kafka.sasl_username else "") + ("SSL" if context else "PLAINTEXT")
    options = {"bootstrap_servers": kafka.servers, "security_protocol": protocol, "ssl_context": context}
    if kafka.sasl_username:
        options["sasl_mechanism"] = kafka.sasl_mechanism
        options["sasl_plain_username"], options["sasl_plain_password"] = kafka.sasl_username, kafka.sasl_password
    return options | {"client_id": "whoplays"}


@contextmanager
def connected(kind: type, kafka: KafkaSettings, **options: Any) -> Iterator[Any]:
    """A KafkaConsumer, KafkaProducer or KafkaAdminClient. Kafka's errors inside the block become WhoplaysError."""
    # kafka-python reports any failure to connect as a timeout. The cause is only in its log.
    log, warnings = logging.getLogger("kafka.net.manager"), BufferingHandler(1000)
    warnings.setLevel(logging.WARNING)
    log.addHandler(warnings)
    try:
        client = kind(**client_options(kafka), **_OPTIONS, **options)
        if hasattr(client, "bootstrap"):  # told the version, a consumer would put off connecting
            client.bootstrap(_OPTIONS["bootstrap_timeout_ms"])
    except errors.KafkaError as error:
        causes = [arg for record in warnings.buffer for arg in record.args or () if isinstance(arg, Exception)]
        raise WhoplaysError(
            f"Cannot connect to Kafka at {kafka.broker}: {_likeliest([*causes, error], kafka)}. "
            "Check that it is running, and --broker, --tls and the --sasl options."
        ) from error
    finally:
        log.removeHandler(warnings)
    try:
        with closing(client):
            yield client
    except errors.AuthorizationError as error:
        raise WhoplaysError(f"Kafka refused access: {error}. Ask for this user to be given the right.") from error
    except errors.KafkaError as error:
        raise WhoplaysError(f"Kafka at {kafka.broker} failed: {error}") from error


def _likeliest(causes: list[Exception], kafka: KafkaSettings) -> object:
    """A broker refuses a login and hangs up. If both arrive together, kafka-python reports only the second."""
    refusals = [cause for cause in causes if isinstance(cause, errors.SaslAuthenticationFailedError)]
    if kafka.sasl_username and not refusals and "disconnected" in str(causes[0]):
        return "it hung up. Authentication failed, or this port wants another protocol"
    return (refusals or causes)[0]
