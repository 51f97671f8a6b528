"""Invented one-person histories of many shapes, so that the judges know more than one service's habits."""

import numpy as np
import polars as pl

from whoplays.ragged import owners_of, places_of, starts_from


def invent_listeners(listeners: int, visits: int, rng: np.random.Generator) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Plays and perhaps a catalog. Each listener draws from a pool of favourites, from the hits and from anywhere."""
    pool, per_group = int(np.exp(rng.uniform(np.log(1), np.log(200)))), rng.choice([1, 4, 10, 25])
    per_group = max(per_group, rng.choice([15, 60]) // pool)
    groups, genres = pool * rng.choice([4, 12, 40, 400]), rng.choice([1, 4, 12])
    skew, run, length = rng.choice([1, 1, 2, 3]), rng.choice([0, 0, 1, 3]), rng.choice([4, 8, 12, 20])
    hits, wandering = rng.choice([0, 0, 0.1, 0.3]), rng.choice([0, 0, 0.1, 0.25])
    liked = rng.integers(genres, size=(listeners, 2))[:, np.arange(pool) % 2]
    favourites = rng.integers(max(groups // genres, pool), size=(listeners, pool)) * genres + liked
    if rng.random() < 0.4:
        favourites = pool + np.arange(listeners * pool).reshape(listeners, pool)

    # A session is some runs through the items of a group.
    runs = (
        np.full(listeners * visits, length) if rng.random() < 0.4 else 1 + rng.poisson(length - 1, listeners * visits)
    )
    session = owners_of(starts_from(-(-runs // (run + 1))))
    choice = (rng.random(len(session)) ** skew * pool).astype(int)
    if rng.random() < 0.3:
        # Moods: most of a session comes from one half of the pool.
        mood = rng.integers(2, size=len(runs))[session] ^ (rng.random(len(session)) < rng.uniform(0.1, 0.3))
        choice = np.minimum(choice // 2 * 2 + mood, pool - 1)
    group = favourites[session // visits, choice]
    group = np.where(rng.random(len(group)) < hits, rng.integers(pool, size=len(group)), group)
    group = np.where(rng.random(len(group)) < wandering, rng.integers(groups, size=len(group)), group)
    run_starts = starts_from(1 + rng.poisson(run, len(group)))
    which = owners_of(run_starts)
    item = (
        group[which] * per_group + (rng.integers(per_group, size=len(group))[which] + places_of(run_starts)) % per_group
    )

    session = session[which]
    hour = rng.normal(12, rng.choice([0, 1, 4]), listeners * visits).clip(0, 22)[session]
    seconds = session % visits * 86400 + hour * 3600 + places_of(starts_from(np.bincount(session))) * 200
    plays = pl.DataFrame({"account_id": session // visits, "item_id": item, "visit": session % visits}).with_columns(
        pl.col("account_id", "item_id").cast(pl.String),
        timestamp=pl.Series((seconds * 1000).astype(np.int64)).cast(pl.Datetime("ms", "UTC")),
        device_id=pl.lit(None, pl.String),
    )
    # The catalog names the artist, or only a broad genre, or something that has nothing to do with taste.
    item = np.unique(item)
    column = [item // per_group, item // per_group, item // per_group % 12, rng.integers(30, size=len(item)), None]
    kind = column[rng.integers(len(column))]
    return plays, None if kind is None else pl.DataFrame({"item_id": item.astype(str), "kind": kind})
