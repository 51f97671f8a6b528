"""An invented catalog and invented households, for the demo, the tests and the benchmarks."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whoplays.compiled import Array
from whoplays.plays import PLAY_SCHEMA
from whoplays.ragged import owners_of, places_of, starts_from

GENRES = pl.Series("jazz,metal,lullabies,techno,folk,opera,hip hop,country,reggae,ambient,punk,soul".split(","))
ADJECTIVES = pl.Series(
    "Amber,Paper,Velvet,Hollow,Electric,Quiet,Northern,Copper,Restless,Glass,Midnight,Salted,Distant,Crooked,Silver,"
    "Wandering,Tidal,Painted,Borrowed,Neon,Winter,Marble,Slow".split(",")
)
NOUNS = pl.Series(
    "Lantern,Orchard,Harbour,Comet,Engine,Meadow,Signal,Heron,Mirror,Canyon,Kite,Ember,Globe,Garden,Radio,Island,"
    "Window,River,Carousel,Dial,Sparrow,Tunnel,Balloon,Anchor,Thistle,Ladder,Pebble,Season,Parade".split(",")
)
TRACKS, ALBUM_TRACKS, FAVOURITES = 20, 10, 24  # of an artist; of an album; artists of a person
START_MS, HOUR_MS, DAY_MS = 1_767_225_600_000, 3_600_000, 86_400_000
LIVE_SHARE, HANDOVER_SHARE, OWN_PHONE = 0.25, 0.1, 0.6


@dataclass(frozen=True)
class Invented:
    """Plays have the columns of `PLAY_SCHEMA`, and the truth: `person`, and `handover` on a taker's first play."""

    catalog: pl.DataFrame
    history: pl.DataFrame
    live: pl.DataFrame


def invent(
    accounts: int = 12,
    seed: int = 0,
    sessions: int = 50,
    items: int = 6000,
    devices: bool = True,
    genres: int = len(GENRES),
    wandering: float = 0.12,
) -> Invented:
    """Accounts of 1, 2, 3, 1, 2 and 4 people in turn, with `sessions` sessions of about 14 plays for each person.

    Each person has favourite artists in two genres, an hour of the day and a phone; each account has a speaker.
    With fewer `genres`, housemates' tastes overlap more. `wandering` is the share of artists that are picked at random.
    """
    rng, artists = np.random.default_rng(seed), max(items // TRACKS // genres, 1) * genres
    sizes = np.resize([1, 2, 3, 1, 2, 4], accounts)
    people_starts = starts_from(sizes)
    people = int(people_starts[-1])
    liked = rng.integers(genres, size=(people, 2))[:, (np.arange(FAVOURITES) % 3 == 2).astype(int)]
    favourites = (rng.random(liked.shape) ** 2 * (artists // genres)).astype(int) * genres + liked
    hour = rng.uniform(8, 20, people)

    session_starts = starts_from(sizes * sessions)
    account, number = owners_of(session_starts), places_of(session_starts)
    member = (rng.random(len(account)) ** 1.2 * sizes[account]).astype(int)
    person = people_starts[account] + member
    day = number * 4 * sessions // (sizes * sessions)[account]
    start = START_MS + day * DAY_MS + (np.clip(rng.normal(hour[person], 2), 4, 21) * HOUR_MS).astype(np.int64)
    phone = rng.random(len(account)) < OWN_PHONE
    handover = (number % 2 == 1) & (person != np.roll(person, 1)) & (rng.random(len(account)) < 2 * HANDOVER_SHARE)
    phone &= ~(handover | np.roll(handover, -1))

    session, item = _plays(rng, favourites[person], artists, wandering)
    play_starts = starts_from(np.bincount(session))
    elapsed = np.cumsum(rng.integers(150_000, 290_000, len(item)))
    elapsed -= elapsed[play_starts[:-1]][session]
    start = np.where(handover, np.roll(start + elapsed[play_starts[1:] - 1], 1) + 200_000, start)
    live = (number - handover) >= (1 - LIVE_SHARE) * (sizes * sessions)[account]

    columns = {"account": account, "member": member + 1, "phone": phone, "live": live}
    plays = pl.DataFrame({name: column[session] for name, column in columns.items()}).with_columns(
        item=item, time=start[session] + elapsed, handover=handover[session] & (places_of(play_starts) == 0)
    )
    device = pl.when("phone").then(pl.format("phone-{}", "member")).otherwise(pl.lit("speaker"))
    plays = plays.sort("time", maintain_order=True).select(
        event_id=pl.format("e{}", pl.row_index()),
        account_id=pl.format("home-{}", pl.col("account") + 1),
        item_id=pl.format("track-{}", "item"),
        timestamp=pl.col("time").cast(PLAY_SCHEMA["timestamp"]),
        device_id=device if devices else pl.lit(None, pl.String),
        person=pl.format("member-{}", "member"),
        handover="handover",
        live="live",
    )
    history, later = (plays.filter(live=side).drop("live") for side in (False, True))
    return Invented(_catalog(artists, genres), history, later)


def _plays(rng: np.random.Generator, favourites: Array, artists: int, wandering: float) -> tuple[Array, Array]:
    """Each session is a few runs through an artist's tracks. Returns each play's session and item."""
    session = owners_of(starts_from(2 + rng.poisson(2, len(favourites))))
    artist = favourites[session, (rng.random(len(session)) ** 2 * FAVOURITES).astype(int)]
    artist = np.where(rng.random(len(session)) < wandering, rng.integers(artists, size=len(session)), artist)
    run_starts = starts_from(1 + rng.poisson(2.5, len(session)))
    run = owners_of(run_starts)
    track = (rng.integers(TRACKS, size=len(session))[run] + places_of(run_starts)) % TRACKS
    return session[run], artist[run] * TRACKS + track


def _catalog(artists: int, genres: int) -> pl.DataFrame:
    item = np.arange(artists * TRACKS)
    artist = item // TRACKS
    round_ = pl.Series(artist // (len(ADJECTIVES) * len(NOUNS)))
    return pl.DataFrame(
        {
            "item_id": "track-" + pl.Series(item).cast(pl.String),
            "title": _phrase(item * 131 + 17),
            "artist": "The " + _phrase(artist) + "s" + (" " + (round_ + 1).cast(pl.String)).set(round_ == 0, ""),
            "album": _phrase(item // ALBUM_TRACKS * 37 + 5) + " " + pl.Series(item // ALBUM_TRACKS + 1).cast(pl.String),
            "genre": GENRES.gather(artist % genres),
        }
    )


def _phrase(numbers: Array) -> pl.Series:
    return ADJECTIVES.gather(numbers % len(ADJECTIVES)) + " " + NOUNS.gather(numbers % len(NOUNS))
