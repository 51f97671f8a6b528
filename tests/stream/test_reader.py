import polars as pl
import pytest

from stream_app.formats import PlayFormats
from stream_app.producing import producing
from stream_app.reader import reading
from whoplays.errors import WhoplaysError
from whoplays.plays import PLAY_SCHEMA

PLAYS = pl.DataFrame(
    [(f"e{n}", f'é"{n % 7}', f"i{n}", 1_700_000_000_001 + n, "tv" if n % 2 else None) for n in range(500)],
    schema=PLAY_SCHEMA,
    orient="row",
)


def read_plays(reader):
    frames = [PlayFormats().decode(messages.values).plays.to_frame() for messages in reader.to_end()]
    return pl.concat(frames).sort("timestamp")


def test_a_second_reader_resumes_where_the_first_stopped(kafka):
    with producing(kafka) as producer:
        producer.send_plays(PLAYS[:300])
        with reading(kafka, kafka.plays_topic) as reader:
            assert read_plays(reader).equals(PLAYS[:300])
            positions = reader.positions()
        producer.send_plays(PLAYS[300:])
    with reading(kafka, kafka.plays_topic, positions) as reader:
        assert read_plays(reader).equals(PLAYS[300:])
    with reading(kafka, kafka.plays_topic, "latest") as reader:
        assert list(reader.to_end()) == []


def test_a_missing_topic_is_named(kafka):
    with pytest.raises(WhoplaysError, match=kafka.plays_topic), reading(kafka, kafka.plays_topic):
        pass
