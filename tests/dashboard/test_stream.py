import threading

import polars as pl
from kafka import KafkaAdminClient

from stream_app.connection import connected
from stream_app.producing import producing
from stream_app.records import by_partition
from stream_app.topics import Topics
from tests.brokers import wait_until
from whoplays.assigner import Assigner
from whoplays.plays import Plays
from whoplays.texts import Texts
from whoplays_tools.dashboard import stream as module


def test_a_followed_accounts_plays_all_show_on_a_busy_stream(kafka, trained, homes, monkeypatch):
    monkeypatch.setattr(module, "KEPT_ASSIGNMENTS", 50)
    monkeypatch.setattr(module, "MAX_BEHIND", 10)
    with connected(KafkaAdminClient, kafka) as admin:
        Topics(admin, kafka).prepare(4)
    own, others = homes[1].filter(account_id="home-3").head(41), homes[1].filter(pl.col("account_id") != "home-3")
    stream, stop, assigner = module.Stream(kafka), threading.Event(), Assigner(trained)
    watcher = threading.Thread(target=stream.watch, args=[stop])
    watcher.start()
    try:
        with producing(kafka, topic=kafka.assignments_topic) as producer:
            producer.send(by_partition(Texts.of(["home-3"]), Texts.of(["not an assignment"]), 4))
            for frame, count in [(own[:1], 1), (pl.concat([own[1:], others.head(3000)]), 41)]:
                plays = Plays.from_frame(frame)
                producer.send(by_partition(plays.account_id, assigner.step(plays).assignments.to_json(), 4))
                wait_until(lambda count=count: len(list(stream.latest("home-3"))) == count)
        assert [play.event_id for play in stream.latest("home-3")] == own["event_id"].reverse().to_list()
        assert len(list(stream.latest())) <= 50
    finally:
        stop.set()
        watcher.join()
