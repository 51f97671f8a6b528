"""The published layouts, filled with invented rows."""

import json
import shutil
from datetime import UTC, datetime

import pytest

from whoplays.files.plays import read_plays
from whoplays.files.settings import ReadSettings

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)
TRACK = {
    "ts": "2024-03-01T12:00:00Z",
    "platform": "ios",
    "ms_played": 200_000,
    "master_metadata_track_name": "Low Sun",
    "master_metadata_album_artist_name": "Tin Orchard",
    "master_metadata_album_album_name": "Eaves",
    "spotify_track_uri": "spotify:track:1",
    "episode_name": None,
}
BLANK = {"ts": "2024-03-01T12:00:00Z", "ms_played": 0, "spotify_track_uri": None}
EPISODE = BLANK | {"episode_name": "Moss", "episode_show_name": "Plants", "spotify_episode_uri": "spotify:episode:2"}
SHORT = {"endTime": "2024-03-01 12:00", "artistName": "Tin Orchard", "trackName": "Low Sun", "msPlayed": 200_000}


def export(folder, **files):
    folder.mkdir()
    for name, rows in ({"Playlist1": {"playlists": []}} | files).items():
        (folder / f"{name}.json").write_text(json.dumps(rows, indent=2))
    return folder


def test_lastfm(tmp_path):
    artist_id = "0" * 8 + "-0000" * 3 + "-" + "0" * 12
    rows = [f'{artist_id}\tTin Orchard\t\t"Low Sun', '\tTin Orchard\t\tMix 12"', "\tTin Orchard\t\t"]
    (tmp_path / "x.tsv").write_text("".join(f"user_1\t2024-03-01T12:00:00Z\t{row}\n" for row in rows))
    result = read_plays([tmp_path / "x.tsv"])
    assert result.plays.row(0) == (None, "user_1", 'Tin Orchard :: "Low Sun', NOON, None)
    assert result.catalog.select("artist", "title").rows() == [("Tin Orchard", '"Low Sun'), ("Tin Orchard", 'Mix 12"')]
    assert result.rejects.select("line", "cause").rows() == [(3, "item_id is missing")]


def test_globo(tmp_path):
    header = "user_id,session_id,session_start,session_size,click_article_id,click_timestamp,click_deviceGroup\n"
    (tmp_path / "clicks_hour_000.csv").write_text(header + "0,9,1709294000000,2,77,1709294400000,1\n")
    (tmp_path / "clicks_hour_001.csv").write_text(header)
    assert read_plays([tmp_path]).plays.rows() == [(None, "0", "77", NOON, None)]


@pytest.mark.parametrize("zipped", [False, True])
def test_spotify_extended(tmp_path, zipped):
    source = export(tmp_path / "mine", Streaming_History_Audio_2024=[TRACK, EPISODE, BLANK], StreamingHistory0=[SHORT])
    result = read_plays([shutil.make_archive(source, "zip", tmp_path, "mine") if zipped else source])
    assert result.plays.rows() == [
        (None, "spotify", "spotify:track:1", NOON, "ios"),
        (None, "spotify", "spotify:episode:2", NOON, None),
    ]
    assert result.catalog.select("title", "artist", "album").rows() == [
        ("Low Sun", "Tin Orchard", "Eaves"),
        ("Moss", "Plants", None),
    ]
    assert result.rejects["line"].to_list() == [3]


def test_spotify_account_data_is_in_utc(tmp_path):
    podcast = {"endTime": "2024-03-01 12:00", "podcastName": "Plants", "episodeName": "Moss", "msPlayed": 1}
    source = export(tmp_path / "mine", StreamingHistory_music_0=[SHORT], StreamingHistory_podcast_0=[podcast])
    result = read_plays([source], ReadSettings(timezone="Asia/Tokyo"))
    assert result.plays.select("item_id", "timestamp").rows() == [
        ("Tin Orchard :: Low Sun", NOON),
        ("Plants :: Moss", NOON),
    ]


def test_two_spotify_exports_are_two_accounts(tmp_path):
    exports = [export(tmp_path / name, endsong_0=[TRACK]) for name in ("mine", "yours")]
    assert read_plays(exports).plays["account_id"].n_unique() == 2


def test_columns_that_describe_the_item_become_the_catalog(tmp_path):
    (tmp_path / "p.csv").write_text("account_id,item_id,timestamp,Artist\na,i,1,\na,i,2,Tin Orchard\n")
    assert read_plays([tmp_path / "p.csv"]).catalog.to_dicts() == [{"item_id": "i", "artist": "Tin Orchard"}]
