"""TLS, SASL and access rights, on a broker of the tests' own."""

import subprocess
from dataclasses import replace

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ACLResourcePatternType, ResourcePattern, ResourceType

from stream_app import connection
from stream_app.connection import connected
from stream_app.settings import KafkaSettings
from stream_app.topics import Topics
from tests.brokers import free_port, kafka_home, own_kafka, unique_settings
from tests.stream.workers import Deployment
from whoplays.errors import WhoplaysError

PASSWORD = "correct-horse"
PREFIXED = ACLResourcePatternType.PREFIXED


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """The plain listener may do anything. The user `app` may use what is named test-*, but create nothing."""
    folder, ports = tmp_path_factory.mktemp("secured"), {name: free_port() for name in ("SASL_SSL", "SSL")}

    def openssl(arguments):
        subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)

    for name in ("server", "app"):
        subject = f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -passout pass:{PASSWORD}"
        openssl(f"req -x509 -newkey rsa:2048 -days 2 -keyout {name}.key -out {name}.pem {subject}")
    old_java = "-keypbe PBE-SHA1-3DES -certpbe PBE-SHA1-3DES -macalg sha1"
    passwords = f"-passin pass:{PASSWORD} -passout pass:{PASSWORD}"
    openssl(f"pkcs12 -export -in server.pem -inkey server.key -out server.p12 {old_java} {passwords}")
    module, users = "org.apache.kafka.common.security", f'user_app="{PASSWORD}"'
    properties = {
        "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
        "ssl.keystore.location": folder / "server.p12",
        "ssl.keystore.type": "PKCS12",
        "ssl.keystore.password": PASSWORD,
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{module}.plain.PlainLoginModule required {users};",
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{module}.scram.ScramLoginModule required;",
        "listener.name.ssl.ssl.client.auth": "required",
        "ssl.truststore.location": folder / "trusted.jks",
        "ssl.truststore.password": PASSWORD,
        "authorizer.class.name": "kafka.security.auth.SimpleAclAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=app",
    }
    trust = f"-importcert -noprompt -file app.pem -keystore trusted.jks -storepass {PASSWORD}"
    subprocess.run([kafka_home() / "jdk/bin/keytool", *trust.split()], cwd=folder, check=True, capture_output=True)
    with own_kafka(folder, properties) as server:
        scram = f"SCRAM-SHA-256=[password={PASSWORD}],SCRAM-SHA-512=[password={PASSWORD}]"
        tool = f"kafka.admin.ConfigCommand --zookeeper {server.zookeeper} --alter --entity-type users --entity-name app"
        subprocess.run(server.java(*tool.split(), "--add-config", scram), check=True, capture_output=True)
        rights = [
            ACL("User:app", "*", operation, ACLPermissionType.ALLOW, ResourcePattern(kind, "test-", PREFIXED))
            for operation in (ACLOperation.READ, ACLOperation.WRITE)
            for kind in (ResourceType.TOPIC, ResourceType.GROUP)
        ]
        with connected(KafkaAdminClient, KafkaSettings(broker=server.address)) as admin:
            assert not admin.create_acls(rights)["failed"]
        server.ports = ports
        yield server


def as_app(secured, **changes):
    login = {"tls_ca": str(secured.folder / "server.pem"), "sasl_username": "app", "sasl_password": PASSWORD}
    return replace(unique_settings(f"127.0.0.1:{secured.ports['SASL_SSL']}", **login), **changes)


def with_certificate(secured):
    files = {"tls_ca": "server.pem", "tls_cert": "app.pem", "tls_key": "app.key"}
    paths = {option: str(secured.folder / name) for option, name in files.items()}
    return unique_settings(f"127.0.0.1:{secured.ports['SSL']}", tls_key_password=PASSWORD, **paths)


@pytest.mark.parametrize("login", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "certificate"])
def test_every_command_logs_in_and_uses_topics_made_beforehand(secured, model, plays, tmp_path, login):
    kafka = with_certificate(secured) if login == "certificate" else as_app(secured, sasl_mechanism=login)
    with connected(KafkaAdminClient, KafkaSettings(broker=secured.address)) as admin:
        Topics(admin, kafka).ensure(kafka.assignments_topic, 2)  # only the workers' own must match the plays
        Topics(admin, kafka).prepare(3)
    with Deployment(kafka, model, tmp_path) as deployment:
        plays[:300].write_parquet(tmp_path / "plays.parquet")
        worker = deployment.start()
        commands = [
            ["produce", tmp_path / "plays.parquet"],
            ["consume", "--count", "300"],
            ["doctor", "--model", model],
        ]
        for arguments in commands if login == "PLAIN" else commands[:1]:
            done = deployment.run(*arguments)
            assert done.returncode == 0, done.stdout + done.stderr
            assert PASSWORD not in done.stdout + done.stderr
        deployment.check(plays[:300])
        worker.stop()
        assert PASSWORD not in worker.log


def test_a_user_who_may_not_create_topics_is_told_what_to_ask_for(secured, model, tmp_path):
    with Deployment(kafka := as_app(secured), model, tmp_path) as deployment:
        assert f"{kafka.plays_topic} does not exist, and Kafka will not create it" in deployment.start().refusal()
        assert "will not create it" in deployment.run("doctor").stdout


def test_a_user_who_may_not_join_the_group_is_told_so(secured, model, tmp_path):
    kafka = as_app(secured, group="forbidden", changelog_topic="test-changes", forwarded_topic="test-forwards")
    with connected(KafkaAdminClient, KafkaSettings(broker=secured.address)) as admin:
        Topics(admin, kafka).prepare(1)
    with Deployment(kafka, model, tmp_path) as deployment:
        assert "GroupAuthorizationFailed" in deployment.start().refusal()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sasl_password": "wrong-horse"}, "Authentication failed"),
        ({"tls_ca": None, "tls": True}, "CERTIFICATE_VERIFY_FAILED"),
    ],
)
def test_a_failed_login_names_its_cause_and_no_secret(secured, monkeypatch, changes, cause):
    monkeypatch.setitem(connection._OPTIONS, "bootstrap_timeout_ms", 3000)
    kafka = as_app(secured, **changes)
    with pytest.raises(WhoplaysError, match=cause) as refusal, connected(KafkaAdminClient, kafka):
        pass
    assert "horse" not in f"{refusal.value} {kafka!r} {kafka}"
