"""State stays bounded, and an erased account leaves it."""

from dataclasses import replace

import polars as pl

from stream_app import store
from stream_app.records import BATCH_BYTES
from tests.stream.workers import successor


def test_idle_sessions_close_after_a_restart_and_then_their_accounts_expire(deployment, plays, trained):
    kafka, plays = deployment.kafka, plays[:600]
    deployment.models.publish(successor(trained, timeout=3.0))
    deployment.send(plays)
    worker = deployment.start()
    sessions = {answers[0]["session_id"] for answers in deployment.answers(len(plays)).values()}
    worker.stop()
    worker = deployment.start("--expire-days", str(6 / 86_400))
    worker.until(lambda: worker.metric("forgotten_accounts_total") == plays["account_id"].n_unique())
    worker.stop()
    summaries = deployment.values(kafka.sessions_topic)
    assert sorted(summary["session_id"] for summary in summaries) == sorted(sessions)
    assert sum(summary["plays"] for summary in summaries) == len(plays)
    assert deployment.states().keys() == {store.PROGRESS_KEY}


def test_a_bot_with_endless_plays_and_devices_fits_in_a_message(deployment, plays):
    row = pl.int_range(pl.len())
    bot = pl.concat([plays] * 3).with_columns(
        account_id=pl.lit(plays["account_id"][0]),
        event_id=row.cast(pl.String),
        device_id=row.cast(pl.String).str.pad_start(200, "d"),
        timestamp=pl.col("timestamp").min() + pl.duration(seconds=row),
    )
    worker = deployment.start("--recommendations", "0")
    deployment.send(bot)
    worker.until(lambda: worker.metric("plays_total") == len(bot))
    worker.stop()
    assert 0 < sum(map(len, deployment.states().values())) < BATCH_BYTES / 2


def on_disk(deployment, account):
    """Whether a table or a write-ahead log of RocksDB has the account's id."""
    try:
        files = [path for suffix in ("sst", "log") for path in deployment.folder.glob(f"state/*/*/*.db/*.{suffix}")]
        return any(account.encode() in path.read_bytes() for path in files)
    except FileNotFoundError:
        return on_disk(deployment, account)


def test_an_erased_account_leaves_the_state_and_no_replay_brings_it_back(deployment, plays):
    account = max(plays["account_id"], key=lambda name: (len(name), name))  # the start of no other id
    keys, others = (
        {account.encode(), store.MEMORY_PREFIX + account.encode()},
        plays.filter(pl.col("account_id") != account),
    )
    deployment.send(plays)
    worker = deployment.start()
    worker.until(lambda: worker.metric("plays_total") == len(plays) and keys <= deployment.states().keys())
    worker.until(lambda: on_disk(deployment, account))
    erasing = deployment.run("erase", account, "--model", deployment.model)
    assert erasing.returncode == 0, erasing.stderr
    worker.until(lambda: not keys & deployment.states().keys())
    worker.until(lambda: not on_disk(deployment, account))
    worker.stop()
    databases = [store.open_db(folder) for folder in deployment.folder.glob("state/*/*/*.db")]
    assert {key for db in databases for key in db.keys() if key < store.OWN_KEYS} == {  # noqa: SIM118
        other.encode() for other in others["account_id"]
    }

    again = deployment.kafka.group + "-again"
    deployment.kafka = replace(deployment.kafka, group=again, assignments_topic=again)
    worker = deployment.prepare().start()
    assert deployment.answers(len(others)).keys() == set(others["event_id"])
    worker.until(lambda: worker.metric("erased_plays_total") == len(plays) - len(others))
    worker.stop()
    assert not keys & deployment.states().keys()
