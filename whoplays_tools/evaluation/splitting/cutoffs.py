"""The thesis's rule: cut where two consecutive items' topics are further apart than a cutoff."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy.spatial.distance import cdist

from batch_trainer.history import encode
from batch_trainer.items import ItemTable
from batch_trainer.settings import TrainSettings
from batch_trainer.topics import Topics, find_topics
from batch_trainer.vectors import item_vectors
from whoplays.change_points import Streams
from whoplays.compiled import Array
from whoplays.ragged import places_of

CUTOFFS = 15
DAMPINGS = (0.5, 0.553, 0.606, 0.66, 0.713, 0.766, 0.82)  # the thesis's


class TopicSpace:
    """The topics that `train` finds in the same plays, so that distances are those of `--split distance`."""

    def __init__(self, plays: pl.DataFrame, items: ItemTable, settings: TrainSettings) -> None:
        self.items, self.settings = items, settings
        if items.content is None:
            self.vectors = item_vectors(
                encode(plays, np.arange(len(plays)), items.ids, settings.timeout), items, settings
            )
        else:
            self.vectors = items.content
        self.topics = find_topics(items, self.vectors, settings)

    @cached_property
    def by_damping(self) -> dict[float, Topics]:
        return {d: find_topics(self.items, self.vectors, replace(self.settings, topic_damping=d)) for d in DAMPINGS}

    def cutoffs(self, streams: Streams) -> Array:
        """Evenly spaced over the jumps that occur. On the thesis's data that is close to its own range."""
        found = jumps(self.topics, streams)
        if not found.any():
            return np.zeros(0)
        low, high = np.quantile(found[found > 0], [0.005, 0.995])
        return np.unique([float(f"{cutoff:.4g}") for cutoff in np.linspace(low, high, CUTOFFS)])


def jumps(topics: Topics, streams: Streams) -> Array:
    """The distance from each play's topic to that of the play before; 0 where either has none."""
    topic, distances = topics.topic[streams.item], np.pad(cdist(topics.centres, topics.centres), (0, 1))
    return np.where(places_of(streams.starts) > 0, distances[topic, np.roll(topic, 1)], 0)


def first_cuts(cut: Array, streams: Streams) -> Array:
    """The place of each stream's first cut. A stream with none gets 0, whose error is the worst."""
    places = np.minimum.reduceat(np.where(cut, places_of(streams.starts), len(cut)), streams.starts[:-1])
    return np.where(places < len(cut), places, 0)
