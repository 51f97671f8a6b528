"""Simulated homes, dealt from one-person histories, with the truth of who played what.

What is played, and its order, are kept. Who lives with whom, when they play and on which device are drawn at random,
and varied, so that a judge fitted on them cannot count on equal shares or on everyone being there throughout.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from batch_trainer.history import History, encode
from batch_trainer.items import item_table
from batch_trainer.people import Background, Histories, background
from batch_trainer.settings import TrainSettings
from batch_trainer.vectors import item_vectors
from whoplays.compiled import Array
from whoplays.ragged import owners_of, places_of, runs_of, starts_from

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
TIMEOUT = 30 * MINUTE
SIZES = np.array([34, 27, 23, 7, 4, 2.5, 2.5]) / 100  # the chances of 2 to 8 people
LONG_VISIT = 10  # plays; only such visits are joined by a handover


class Homes(NamedTuple):
    histories: Histories
    background: Background
    person: Array  # for each play, from 0 within the home; -1 for a guest


class Visits(NamedTuple):
    first: Array  # the rows of the listeners' history that it spans
    end: Array
    time: Array
    person: Array
    device: Array


def simulate(
    plays: pl.DataFrame,
    catalog: pl.DataFrame | None,
    visits: int,
    listeners: int,
    deals: int,
    rng: np.random.Generator,
    alone: float = 0.35,
) -> Iterator[Homes]:
    """Take about `visits` consecutive visits of each of some listeners, and deal them into homes `deals` times.

    `alone` is the share of homes that have one person.
    """
    plays = _excerpt(plays, visits, listeners, rng)
    items = item_table(plays, None if catalog is None else catalog.join(plays, "item_id", how="semi"), None)
    history = encode(plays, np.arange(len(plays)), items.ids, TIMEOUT / 1000)
    vectors = item_vectors(history, items, TrainSettings())
    tastes = np.array([vectors[item].mean(0) for item in np.split(history.item, history.account_starts[1:-1])])
    for _ in range(deals):
        homes = [_home(history, items.group, members, rng) for members in _households(tastes, alone, rng)]
        row, time, opens, device, person = map(np.concatenate, zip(*homes))
        item, session = history.item[row], np.cumsum(opens, dtype=np.int32) - 1
        starts = starts_from(np.array([len(home[0]) for home in homes]))
        histories = Histories(starts, item, items.group[item], time, session, device.astype(np.int32))
        yield Homes(histories, background(histories, vectors), person)


def _excerpt(plays: pl.DataFrame, visits: int, listeners: int, rng: np.random.Generator) -> pl.DataFrame:
    """`plays` has a `visit` column that counts from 0 for each account."""
    totals = plays.group_by("account_id").agg(total=pl.col("visit").max() + 1).sort("account_id")
    totals = totals[rng.permutation(len(totals))[:listeners]]
    wanted = np.maximum(4, visits * rng.lognormal(0, rng.choice([0.1, 0.8]), len(totals))).astype(int)
    first = rng.integers(0, np.maximum(totals["total"].to_numpy() - wanted, 0) + 1)
    kept = plays.join(totals.with_columns(first=first, end=first + wanted), "account_id", maintain_order="left")
    return kept.filter(pl.col("visit").is_between("first", "end", closed="left"))


def _households(tastes: Array, alone: float, rng: np.random.Generator) -> Iterator[list[int]]:
    """A quarter of the homes are of the listeners most alike."""
    waiting = list(rng.permutation(len(tastes)))
    while waiting:
        size = 1 if rng.random() < alone else 2 + rng.choice(len(SIZES), p=SIZES)
        if rng.random() < 0.25:
            waiting[1:] = [waiting[1 + at] for at in np.argsort(-tastes[waiting[1:]] @ tastes[waiting[0]])]
        yield waiting[:size]
        waiting = list(rng.permutation(waiting[size:]))


def _home(history: History, group: Array, members: list[int], rng: np.random.Generator) -> tuple[Array, ...]:
    """For each play of one account, in order: its row, time, whether it opens a session, its device and its person."""
    own_hours, newcomers, has_devices, tv = rng.random() < 0.4, rng.random() < 0.35, rng.random() < 0.4, rng.random()
    stranger = rng.integers(len(history.account_ids))
    guests = [stranger] if stranger not in members and rng.random() < 0.3 else []
    dealt = []
    for person, listener in enumerate(members + guests):
        low, high = history.account_starts[listener : listener + 2]
        starts = low + runs_of(history.session[low:high])
        if person == len(members):
            person, starts = -1, starts[rng.integers(len(starts) - 1) :][: 1 + rng.integers(1, 4)]
        stay = rng.uniform(0.1, 0.8) if person and newcomers else 1
        time = _times(history.time[starts[:-1]], stay, own_hours, rng)
        device = _devices(group[history.item[starts[:-1]]], person, tv, rng) if has_devices else np.full(len(time), -1)
        dealt.append(Visits(starts[:-1], starts[1:], time, np.full(len(time), person), device))
    visits = Visits(*map(np.concatenate, zip(*dealt)))
    time, session = _schedule(history.time, visits, rng)
    order = np.lexsort((time, session, time[session]))
    starts = starts_from((visits.end - visits.first)[order])
    visit = order[owners_of(starts)]
    nth = places_of(starts)
    row = visits.first[visit] + nth
    played = time[visit] + history.time[row] - history.time[visits.first[visit]]
    return row, played, (nth == 0) & (session[visit] == visit), visits.device[visit], visits.person[visit]


def _times(real: Array, stay: float, own_hours: bool, rng: np.random.Generator) -> Array:
    """When a person's visits begin, within a part `stay` of five years: at random, or in their own rhythm."""
    days = 1800 * stay
    start = int((1800 - days) * rng.choice([1, 1, 0, rng.random()])) * DAY
    if not own_hours:
        return start + np.sort(rng.integers(0, int(days * DAY), len(real)))
    # Housemates share a time zone, so everyone's usual hour is moved to within a few hours of the same one.
    usual = np.angle(np.exp(2j * np.pi * (real % DAY) / DAY).sum()) / (2 * np.pi) * DAY
    day, hour = np.divmod(real - int(usual + rng.normal(0, 2 * HOUR)) + DAY // 2, DAY)
    return start + ((day - day[0]) * max(1, days / (day[-1] - day[0] + 1))).astype(np.int64) * DAY + hour


def _devices(opening_group: Array, person: int, tv: float, rng: np.random.Generator) -> Array:
    """Device 0 is the home's TV. A person may have a second device, kept for certain music, or replace their first."""
    count, phone = len(opening_group), 10 * (person + 2)
    second = {
        "none": np.zeros(count, bool),
        "at random": rng.random(count) < rng.random(),
        "by taste": (opening_group % 3 == 0) ^ (rng.random(count) < 0.1),
        "replaced": np.arange(count) > rng.integers(count),
    }[rng.choice(["none", "at random", "by taste", "replaced"])]
    return np.where(rng.random(count) < np.clip(1.6 * tv - 0.3 + rng.normal(0, 0.1), 0, 1), 0, phone + second)


def _schedule(real: Array, visits: Visits, rng: np.random.Generator) -> tuple[Array, Array]:
    """Delay visits until their device is free, or join them by a handover. Returns starts, and each session's first."""
    time, session = visits.time.copy(), np.arange(len(visits.time))
    length, long = real[visits.end - 1] - real[visits.first], visits.end - visits.first >= LONG_VISIT
    handovers, doubling = rng.choice([0.05, 0.2, 0.2, 0.3]), rng.choice([0, 0, 0.05])
    on_device: dict[int, int] = {}
    latest = None
    for visit in np.argsort(time, kind="stable"):
        if latest is not None and visits.device[latest] != visits.device[visit]:
            # People are at home at the same times, and someone alone may leave one device playing.
            together = doubling if visits.person[latest] == visits.person[visit] else 0.1
            if rng.random() < together:
                time[visit] = time[latest] + int(rng.random() * length[latest])
        if (last := on_device.get(visits.device[visit])) is not None:
            free = time[last] + length[last]
            if visits.person[last] != visits.person[visit] and long[last] and long[visit] and rng.random() < handovers:
                time[visit], session[visit] = free + 3 * MINUTE, session[last]
            else:
                time[visit] = max(time[visit], free + TIMEOUT + MINUTE)
        on_device[visits.device[visit]] = latest = visit
    return time, session
