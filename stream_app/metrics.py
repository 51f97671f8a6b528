"""A worker's Prometheus metrics."""

from prometheus_client import Counter, Gauge, Histogram

PLAYS = Counter("whoplays_plays", "Plays answered.")
SESSIONS = Counter("whoplays_sessions", "Sessions closed.")
REJECTS = Counter("whoplays_rejects", "Messages that were not plays.")
FORWARDED = Counter("whoplays_forwarded", "Plays passed on because they were not keyed by account with murmur2.")
ERASED_PLAYS = Counter("whoplays_erased_plays", "Plays dropped because their account was erased.")
FORGOTTEN = Counter("whoplays_forgotten_accounts", "Accounts whose state was deleted.", ["reason"])
RESTORED = Counter("whoplays_restored_records", "Changelog records applied to the local state.")
LAG = Gauge("whoplays_lag_messages", "Messages that Kafka has for this worker and that it has not answered.")
LATENCY = Histogram(
    "whoplays_latency_seconds",
    "From the Kafka timestamp of a batch's first play until Kafka has the batch's assignments.",
    buckets=(0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 5, 30, 300),
)
SNAPSHOT_AGE = Gauge("whoplays_snapshot_age_seconds", "Time since the snapshot in use was trained.")
MODEL_FAILURES = Counter("whoplays_model_failures", "Times that the model folder or its snapshot could not be read.")
CONFIDENCE = Gauge("whoplays_confidence", "Mean confidence of the latest assignments.")
UNKNOWN_ITEMS = Gauge("whoplays_unknown_items_ratio", "Share of the latest plays whose item the snapshot lacks.")
DRIFTS = Counter("whoplays_drifts", "Retrains asked for because of drift.")
