"""`train --every`, as a process."""

import socket
import subprocess
import sys
from contextlib import contextmanager

import psutil

from stream_app.producing import producing
from tests.brokers import wait_until
from whoplays.models import ModelFolder
from whoplays.plays import PLAY_SCHEMA


@contextmanager
def scheduled(folder, *arguments):
    """Gives a function that waits for a text in the log. The trainer must stop cleanly, and leave no process."""
    log, command = folder / "log", [sys.executable, "-m", "whoplays_tools", "train", "--model", folder / "m"]
    with log.open("w") as output:
        process = psutil.Popen([*map(str, command), *map(str, arguments)], stdout=output, stderr=subprocess.STDOUT)

    def says(text, times=1):
        wait_until(lambda: log.read_text().count(text) >= times or process.poll() is not None, 240)
        assert process.poll() is None, log.read_text()
        return process

    try:
        yield says
        children = process.children(recursive=True)
        process.terminate()
        assert process.wait(30) == 0 and "Traceback" not in log.read_text(), log.read_text()
        wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))
    finally:
        if process.poll() is None:
            process.terminate()


def test_it_waits_for_plays_trains_on_new_ones_and_respects_a_roll_back(kafka, files, invented_homes, whoplays):
    plays, models = invented_homes.history.select(PLAY_SCHEMA.names()).sort("timestamp"), ModelFolder(files / "m")

    def send(start):
        with producing(kafka) as producer:
            producer.send_plays(plays[start : start + 2000])

    with scheduled(files, "--every", "1s", "--broker", kafka.broker, "--plays-topic", kafka.plays_topic) as says:
        says("no plays yet")
        send(0)
        says("nothing has changed")
        first = models.current()
        send(2000)
        wait_until(lambda: models.load().manifest["summary"]["plays"] == 4000)
        whoplays("rollback", first, "--model", files / "m")
        send(4000)
        says("a roll-back holds", 2)
        assert models.current() == first


def test_it_outlives_a_failed_round_and_starts_early_on_request(files, invented_homes):
    models, late = ModelFolder(files / "m"), files / "late.parquet"
    with scheduled(files, late, "--every", "1h", "--min-gap", "1s") as says:
        says("The round failed")
        invented_homes.history[:2000].write_parquet(files / "part")
        (files / "part").rename(late)
        process = says("Published")
        wait_until(lambda: not any("spawn_main" in str(child.as_dict(["cmdline"])) for child in process.children()))
        invented_homes.history[:4000].write_parquet(late)
        models.request_retrain("confidence fell")
        says("asks for a retrain: confidence fell")
        says("Training: sessions", 2)


def test_it_trains_on_what_it_has_while_the_broker_is_away(files):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        broker = f"127.0.0.1:{silent.getsockname()[1]}"
        with scheduled(files, files / "history.parquet", "--every", "1h", "--broker", broker) as says:
            says("Cannot connect to Kafka")
            says("Published")
