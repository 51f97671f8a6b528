"""Which columns hold a play's fields: the user's own, or those of a published data set or export."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import polars as pl

from whoplays.errors import WhoplaysError
from whoplays.fields import PLAY_FIELDS
from whoplays.files.delimited import LASTFM_COLUMNS
from whoplays.files.sources import Source
from whoplays.files.table import as_text, find_column, listed

REQUIRED = ("account_id", "item_id", "timestamp")
METADATA = ("title", "artist", "album", "genre", "category")
# Tried in order, after the field's own name. The click_ names are Globo's.
OTHER_NAMES = {"account_id": ["user_id"], "item_id": ["click_article_id"], "timestamp": ["click_timestamp"]}

# An export holds much besides plays. Spotify's extended history comes first, since it repeats the short one.
_EXPORTS = [
    re.compile(r"(Streaming_History_|endsong).*\.json"),
    re.compile(r"StreamingHistory.*\.json"),
    re.compile(r"userid-timestamp-artid-artname-traid-traname\.tsv"),
]
_SPOTIFY_EXTENDED = {
    "item_id": ["spotify_track_uri", "spotify_episode_uri", "audiobook_chapter_uri"],
    "title": ["master_metadata_track_name", "episode_name", "audiobook_chapter_title"],
    "artist": ["master_metadata_album_artist_name", "episode_show_name", "audiobook_title"],
    "album": ["master_metadata_album_album_name"],
    "timestamp": ["ts"],
    "device_id": ["platform"],
    "account_id": ["username"],
}
_SPOTIFY_SHORT = {
    "title": ["trackName", "episodeName", "chapterName"],
    "artist": ["artistName", "podcastName", "audiobookName"],
    "timestamp": ["endTime"],
}
_LASTFM = {"account_id": ["userid"], "timestamp": ["timestamp"], "artist": ["artname"], "title": ["traname"]}


@dataclass(frozen=True)
class Layout:
    """For each field, the columns of which the first that is filled holds it."""

    columns: dict[str, list[str]]
    inside: dict[str, list[str]] = field(default_factory=dict)  # the path to a field within a nested column
    finish: Callable[[pl.DataFrame], pl.DataFrame] = lambda fields: fields
    timezone: str | None = None

    def fields_of(self, block: pl.DataFrame) -> pl.DataFrame:
        fields = {}
        for name, columns in self.columns.items():
            if present := [column for column in columns if column in block.columns]:
                first = block.select(pl.coalesce(present)).to_series() if len(present) > 1 else block[present[0]]
                fields[name] = _follow(first, self.inside.get(name, []))
        return self.finish(pl.DataFrame(fields))


def history_files(sources: list[Source]) -> list[Source]:
    """Those of a folder's or archive's files that hold plays."""
    for export in _EXPORTS:
        if histories := [source for source in sources if export.match(PurePosixPath(source.name).name)]:
            return histories
    return [source for source in sources if source.is_table]


def find_layout(columns: list[str], mapping: dict[str, str], keep: Collection[str], account: str) -> Layout:
    """`account` stands in where the layout is one account's export and does not name it."""

    def finish(fields: pl.DataFrame) -> pl.DataFrame:
        by_name = pl.format("{} :: {}", "artist", "title") if {"artist", "title"} <= set(fields.columns) else None
        stand_ins = {"account_id": pl.lit(account) if columns != LASTFM_COLUMNS else None, "item_id": by_name}
        return fields.with_columns(
            pl.coalesce(pl.col(f"^{name}$"), value).alias(name) for name, value in stand_ins.items()
        )

    published = None
    if columns == LASTFM_COLUMNS:
        published = _LASTFM
    elif {"ts", "ms_played"} <= set(columns) and not find_column(columns, mapping.get("item_id", "item_id")):
        published = _SPOTIFY_EXTENDED
    elif {"endTime", "msPlayed"} <= set(columns):
        published = _SPOTIFY_SHORT

    found, inside = dict(published or {}), {}
    for name in (*PLAY_FIELDS, *METADATA, *keep):
        given = mapping.get(name, name)
        column = find_column(columns, given, *([] if name in mapping else OTHER_NAMES.get(name, [])))
        if column is None and "." in given:
            outer, *inside[name] = given.split(".")
            column = find_column(columns, outer)
        if column is not None:
            found[name] = [column]
        elif name in keep or name in mapping or (name in REQUIRED and not published):
            advice = "" if name in keep else f" Name the right one with --fields {name}=NAME."
            raise WhoplaysError(f"there is no column {given!r}, only {listed(columns)}.{advice}")
        elif name in PLAY_FIELDS:
            found.setdefault(name, [name])  # in JSON, an optional field may first appear far down
    return Layout(found, inside, finish, "UTC") if published else Layout(found, inside)


def _follow(column: pl.Series, path: list[str]) -> pl.Series:
    while path and isinstance(column.dtype, pl.Struct) and path[0] in column.struct.fields:
        column, path = column.struct.field(path[0]), path[1:]
    return as_text(column).str.json_path_match("$" + "".join(f"['{key}']" for key in path)) if path else column
