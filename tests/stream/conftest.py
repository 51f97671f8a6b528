from tests.brokers import broker, kafka  # noqa: F401
