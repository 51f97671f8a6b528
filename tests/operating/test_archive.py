"""From Kafka to Parquet, each play once."""

from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from stream_app.producing import producing
from stream_app.records import by_partition
from tests.brokers import unique_settings
from whoplays.errors import WhoplaysError
from whoplays.models import ModelFolder
from whoplays.models.archive import MOST_SMALL, Archive, Bookmark
from whoplays.plays import PLAY_SCHEMA
from whoplays.texts import Texts
from whoplays_tools.training import archiving


@pytest.fixture
def plays(invented_homes):
    return invented_homes.history.select(PLAY_SCHEMA.names()).sort("timestamp")


def send(kafka, plays):
    with producing(kafka) as producer:
        producer.send_plays(plays)


def copy(kafka, url):
    archiving.archive_new_plays(kafka, None, archive := Archive(f"{url}/archive"), ModelFolder(url))
    return archive


def append(archive, plays):
    archive.append(archive.contents.read(), plays, Bookmark())


def assert_holds(archive, plays):
    assert_frame_equal(archive.read(), plays, check_row_order=False)


def test_each_run_adds_only_what_is_new(kafka, url, plays, capsys):
    assert copy(kafka, url).read().is_empty()
    send(kafka, plays[:700])
    with producing(kafka) as producer:
        producer.send(by_partition(Texts.of(["key"]), Texts.of(["not JSON"]), producer.partitions))
    assert_holds(copy(kafka, url), plays[:700])
    assert "Passed over 1 messages" in capsys.readouterr().err
    assert_holds(copy(kafka, url), plays[:700])
    send(kafka, plays[700:1500])
    assert_holds(copy(kafka, url), plays[:1500])


@pytest.mark.parametrize("written", [False, True])
def test_a_crash_on_either_side_of_the_commit_loses_and_doubles_nothing(kafka, tmp_path, plays, monkeypatch, written):
    send(kafka, plays[:1000])
    archive = copy(kafka, tmp_path)
    send(kafka, plays[1000:3000])
    swap = archive.store.swap

    def crash(*arguments):
        if written:
            swap(*arguments)
        raise SystemExit

    monkeypatch.setattr(archiving, "FULL_PLAYS", 1)
    monkeypatch.setattr(archive.store, "swap", crash)
    with pytest.raises(SystemExit):
        archiving.archive_new_plays(kafka, None, archive, ModelFolder(tmp_path))
    assert_holds(copy(kafka, tmp_path), plays[:3000])
    assert len(pl.read_parquet(tmp_path / "archive/plays")) == 3000


@pytest.mark.parametrize(("change", "count"), [("cluster", 2000), ("topic", 600), ("topic", 2000)])
def test_a_replaced_source_is_read_from_its_start(kafka, tmp_path, plays, capsys, change, count):
    send(kafka, plays[:1000])
    archive, other = copy(kafka, tmp_path), unique_settings(kafka.broker)
    send(other, plays[500 : 500 + count])
    if change == "topic":  # as if the first had been deleted and made again under its name
        seen = archive.contents.read()
        source = seen.content.bookmark.source.replace(kafka.plays_topic, other.plays_topic)
        archive.append(seen, plays[:0], Bookmark(source, seen.content.bookmark.last))
    assert_holds(copy(other, tmp_path), plays[: 500 + count])
    assert ("recreated" if change == "topic" else "was filled from") in capsys.readouterr().err
    assert not archive.contents.read().content.bookmark.rereading


def test_small_files_are_merged(url, plays):
    archive = Archive(url)
    for part in plays[:2000].iter_slices(100):
        append(archive, part)
    assert_frame_equal(archive.read(), plays[:2000])
    assert len(archive.store.names("plays")) <= MOST_SMALL


@pytest.mark.parametrize("years", [0, 3, 500])
def test_a_play_dated_years_ahead_does_not_move_the_window(tmp_path, plays, years):
    archive, plays = Archive(tmp_path), plays.with_columns(pl.col("timestamp").dt.offset_by("-10y"))
    stray = plays[-1:].with_columns(pl.col("timestamp").dt.offset_by(f"{years}y"), event_id=pl.lit("stray"))
    append(archive, plays)
    append(archive, stray)
    recent = plays.filter(pl.col("timestamp") > pl.col("timestamp").max() - timedelta(days=30))
    assert 0 < len(recent) < len(plays) / 2
    assert_frame_equal(archive.read(30 * 86400), pl.concat([recent, stray]))


def test_damage_is_reported_and_nothing_is_swept(tmp_path, plays):
    append(archive := Archive(tmp_path), plays)
    (file,) = tmp_path.glob("plays/*")
    file.write_bytes(file.read_bytes()[:-50])
    with pytest.raises(WhoplaysError, match="missing or damaged"):
        archive.read()
    (tmp_path / "archive.json").unlink()
    with pytest.raises(WhoplaysError, match=r"no archive\.json"):
        archive.begin()


def test_files_and_kafka_combine_without_doubling_their_overlap(kafka, files, plays, whoplays):
    plays[:6000].drop("event_id").write_csv(files / "export.csv")
    send(kafka, plays[4000:9000])
    whoplays("train", files / "export.csv", "--model", files / "m", *flags(kafka))
    assert ModelFolder(files / "m").load().manifest["summary"]["plays"] == 9000


def test_an_erased_account_leaves_the_archive_and_kafka_does_not_bring_it_back(kafka, url, files, plays, whoplays):
    account, elsewhere = plays["account_id"][0], f"{url}-archive"
    others = plays[:3000].filter(pl.col("account_id") != account)
    send(kafka, plays[:2000])
    whoplays("train", "--model", url, "--archive", elsewhere, *flags(kafka))
    send(kafka, plays[2000:3000])
    whoplays("erase", account, "--model", url)
    archive = Archive(elsewhere)
    for name in archive.store.names("plays"):
        assert account not in pl.read_parquet(archive.store.read(f"plays/{name}"))["account_id"]
    archiving.archive_new_plays(kafka, None, archive, ModelFolder(url))
    assert_holds(archive, others)
    assert_holds(copy(kafka, url), others)


def flags(kafka):
    return "--broker", kafka.broker, "--plays-topic", kafka.plays_topic, "--archive-window", "999d"
