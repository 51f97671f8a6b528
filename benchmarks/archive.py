"""Plays a second from Kafka into the archive, and out of it again: python -m benchmarks.archive PLAYS HOST:PORT"""

import sys
import tempfile
import time
import uuid

from kafka import KafkaAdminClient

from stream_app.connection import connected
from stream_app.producing import producing
from stream_app.settings import KafkaSettings
from whoplays.files.plays import read_plays
from whoplays.models import ModelFolder
from whoplays.models.archive import Archive
from whoplays_tools.training.archiving import archive_new_plays


def main(source: str, broker: str) -> None:
    plays, kafka = read_plays(source).plays, KafkaSettings(broker=broker, plays_topic=f"archive-{uuid.uuid4().hex}")
    with producing(kafka) as producer:
        producer.send_plays(plays)
    with tempfile.TemporaryDirectory() as folder, connected(KafkaAdminClient, kafka) as admin:
        archive = Archive(f"{folder}/archive")
        steps = {"archive": lambda: archive_new_plays(kafka, None, archive, ModelFolder(folder)), "read": archive.read}
        for name, step in steps.items():
            wall, cpu = time.perf_counter(), time.process_time()
            step()
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            print(f"{name}: {len(plays) / wall:,.0f} plays a second; {len(plays) / cpu:,.0f} a second of CPU")
        admin.delete_topics([kafka.plays_topic])
        assert len(archive.read()) == len(plays)


if __name__ == "__main__":
    main(*sys.argv[1:])
