"""Finds where a stream of plays passes from one person to another, from the order of its items alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d, maximum_filter1d
from scipy.special import expit, softmax

from whoplays.compiled import Array, kernel
from whoplays.ragged import owners_of, places_of, starts_from
from whoplays.vectors import dot

WINDOWS = (1, 2, 4, 8, 16)  # plays on each side of a gap that are compared
REACH = WINDOWS[-1]
SPREAD = 3  # a change is seldom clear to the play, so gaps this near each other pool their chances
BATCH = 50_000


class Streams(NamedTuple):
    """Stream s is `item[starts[s] : starts[s + 1]]`. A place in it names the gap before that play."""

    item: Array
    starts: Array

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    def pieces(self, firsts: Array, lengths: Array) -> Streams:
        """New streams, each of `lengths` plays from its row of `firsts`."""
        starts = starts_from(lengths)
        return Streams(self.item[np.repeat(firsts, lengths) + places_of(starts)], starts)

    def take(self, rows: Array) -> Streams:
        return self.pieces(self.starts[rows], self.lengths[rows])

    def each(self, values: Array) -> Iterator[Array]:
        """One value for each play, stream by stream."""
        return (values[first:end] for first, end in pairwise(self.starts))


class Likeness(NamedTuple):
    """The ways in which two items can be alike."""

    vectors: Array  # by item, view and dimension; a view is one kind of co-occurrence, or the catalog's content
    group: Array
    rarity: Array  # by item: minus the log of its share of the plays, and the same of its group


@dataclass(frozen=True)
class ChangePoints:
    """A small network that gives each gap its odds of being a change of person."""

    likeness: Likeness
    layers: list[tuple[Array, Array]]  # weights and biases, with relu between them
    threshold: float  # the pooled chance from which `cuts` cuts

    def log_odds(self, streams: Streams) -> Array:
        """For the gap before each play."""
        parts = []
        for values in gap_features(self.likeness, streams):
            for number, (weights, bias) in enumerate(self.layers):
                values = (np.maximum(values, 0) if number else values) @ weights + bias
            parts.append(values[:, 0])
        return np.where(places_of(streams.starts) > 0, np.concatenate(parts), -np.inf)

    def only_change(self, streams: Streams) -> Array:
        """Given that each stream changes hands once: the place with the least expected `normalised_error`."""
        return np.array(
            [_safest(softmax(odds)) if len(odds) > 1 else 0 for odds in streams.each(self.log_odds(streams))]
        )

    def cuts(self, streams: Streams) -> tuple[Array, Array]:
        """The plays with which someone else takes over, however many there are, and the strength of each."""
        chance = expit(self.log_odds(streams))
        spaced = np.arange(len(chance)) + owners_of(streams.starts) * 2 * SPREAD  # so that streams do not mingle
        apart = np.zeros(spaced[-1] + 1)
        apart[spaced] = chance
        pooled = convolve1d(apart, np.ones(2 * SPREAD + 1), mode="constant")[spaced]
        peaks = chance == maximum_filter1d(apart, 4 * SPREAD + 1, mode="constant")[spaced]
        rows = np.flatnonzero(peaks & (chance > 0) & (pooled > self.threshold))
        return rows, pooled[rows]


def normalised_error(cut: Array, join: Array, length: Array | int) -> Array:
    """Tura's error: 0 at the join, rising evenly to 1 at the stream's first play and at its last."""
    return np.abs(cut - join) / np.maximum(np.where(cut < join, join, length - 1 - join), 1)


def _safest(chances: Array) -> int:
    """The expected error is piecewise linear in the cut, so its least is where its slope turns positive."""
    places = np.arange(len(chances))
    rising = np.cumsum(chances / np.maximum(len(chances) - 1 - places, 1))
    falling = np.cumsum(chances / np.maximum(places, 1))
    return int(np.argmax(rising >= falling[-1] - falling))


def gap_features(likeness: Likeness, streams: Streams) -> Iterator[Array]:
    """A row for the gap before each play, in batches."""
    before = places_of(streams.starts)
    after = np.repeat(streams.lengths, streams.lengths) - before
    for start in range(0, len(before), BATCH):
        low, rows = max(start - REACH, 0), slice(start, start + BATCH)
        item = streams.item[low : start + BATCH + REACH]
        left, right = np.minimum(before[rows], REACH), np.minimum(after[rows], REACH)
        compared = _compare(_band(likeness, item), start - low, left, right, np.array(WINDOWS))
        rarity = likeness.rarity[item]
        here = np.arange(len(left)) + start - low
        sides = np.log1p(np.column_stack([left, right]))
        yield np.hstack([compared.reshape(len(left), -1), rarity[here - 1], rarity[here], sides], dtype=np.float32)


@kernel
def _band(likeness: Likeness, item: Array) -> Array:
    """[p, d]: how alike play p is to the one d before it, in each view, by group and by item."""
    views = likeness.vectors.shape[1]
    band = np.zeros((len(item), 2 * REACH, views + 2), np.float32)
    for play in range(len(item)):
        for back in range(1, min(2 * REACH, play + 1)):
            this, other = item[play], item[play - back]
            for view in range(views):
                band[play, back, view] = dot(likeness.vectors[this, view], likeness.vectors[other, view])
            if likeness.group[this] == likeness.group[other]:
                band[play, back, views] = likeness.rarity[this, 1]
            band[play, back, views + 1] = this == other
    return band


@kernel
def _compare(band: Array, first: int, left: Array, right: Array, windows: Array) -> Array:
    """For each gap, window and likeness: its mean across the gap, its mean within the sides, and its most across."""
    kinds = band.shape[2]
    out = np.zeros((len(left), len(windows), 3, kinds), np.float32)
    for row in range(len(left)):
        gap = first + row
        for window in range(len(windows)):
            low, high = gap - min(left[row], windows[window]), gap + min(right[row], windows[window])
            across = (gap - low) * (high - gap)
            within = (high - low) * (high - low - 1) // 2 - across
            for later in range(low + 1, high):
                for earlier in range(low, later):
                    crosses = earlier < gap <= later
                    share = np.float32(1 / (across if crosses else within))
                    for kind in range(kinds):
                        alike = band[later, later - earlier, kind]
                        out[row, window, 0 if crosses else 1, kind] += share * alike
                        if crosses:
                            out[row, window, 2, kind] = max(out[row, window, 2, kind], alike)
    return out
