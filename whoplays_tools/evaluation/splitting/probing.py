"""The thesis's ALS cross-probing: does a reader's own profile predict their topics better than another's does?"""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from batch_trainer.joins import Joined
from batch_trainer.topics import Topics
from whoplays.change_points import Streams
from whoplays.compiled import Array
from whoplays.ragged import owners_of
from whoplays_tools.evaluation.results import Scores, mean

PROFILE_SHARE = 0.25  # of each reader's plays; the rest are probed
HEAVY = 200  # the thesis probes readers with more plays than this
FACTORS = 10  # Spark's default, which the thesis's library has


class Profiles:
    """Implicit ALS on how often each reader read each topic."""

    def __init__(self, readers: Streams, topics: Topics, seed: int) -> None:
        from implicit.cpu.als import AlternatingLeastSquares

        self.readers, self.topic = readers, topics.topic
        self.learned = np.random.default_rng(seed).random(len(readers.item)) < PROFILE_SHARE
        topic = topics.topic[readers.item]
        used, shape = self.learned & (topic >= 0), (len(readers.lengths), len(topics.centres))
        counts = sparse.csr_matrix(
            (np.ones(used.sum(), np.float32), (owners_of(readers.starts)[used], topic[used])), shape
        )
        counts.data += 1  # a confidence of 1 is what an unread topic has
        with threadpool_limits(1):
            model = AlternatingLeastSquares(FACTORS, regularization=0.1, num_threads=1, random_state=seed)
            model.fit(counts, show_progress=False)
        self.liking = np.pad(model.user_factors @ model.item_factors.T, ((0, 0), (0, 1)))

    def cross_probe(self, rng: np.random.Generator) -> Scores:
        heavy = rng.permutation(np.flatnonzero(self.readers.lengths > HEAVY))
        if len(heavy) < 2:
            return {}
        own, other = [], []
        for reader, stranger in zip(heavy, np.roll(heavy, 1)):
            rows = slice(*self.readers.starts[reader : reader + 2])
            topics = self.topic[self.readers.item[rows][~self.learned[rows]]]
            own.append(self.liking[reader, topics])
            other.append(self.liking[stranger, topics])
        return {
            "own_prediction": mean([values.mean() for values in own]),
            "other_prediction": mean([values.mean() for values in other]),
            "own_deviation": mean([values.std() for values in own]),
            "other_deviation": mean([values.std() for values in other]),
            "own_higher": mean([ours.mean() > theirs.mean() for ours, theirs in zip(own, other)]),
        }

    def cuts(self, joined: Joined, first: Array, second: Array) -> Array:
        """Told who the two readers are: the place up to which the first one's profile is furthest ahead."""
        places = []
        for topics, one, another in zip(joined.streams.each(self.topic[joined.streams.item]), first, second):
            lead = self.liking[one, topics] - self.liking[another, topics]
            places.append(np.cumsum(lead - lead.mean())[:-1].argmax() + 1)
        return np.array(places)
