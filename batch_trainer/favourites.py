"""The default method's list for each person: what they keep playing, then items near their tastes."""

import numpy as np

from batch_trainer.labels import Labels
from batch_trainer.neighbours import ItemIndex
from whoplays.compiled import Array
from whoplays.ragged import by_owner, owners_of, places_of
from whoplays.snapshot.parts import Tallies

FAVOURITES, NEAR_EACH_TASTE = 20, 16


def person_lists(
    labels: Labels, tally_starts: Array, tallies: Tallies, items: int, tastes: tuple[Array, Array], index: ItemIndex
) -> tuple[Array, Array]:
    """Each person's range, and the items."""
    rows = np.flatnonzero(tallies.rows["key"] < items).astype(np.int32)
    rows = rows[np.argsort(-(tallies.rows["recent"][rows] + 3 * tallies.rows["latest"][rows]), kind="stable")]
    person = labels.people_starts.astype(np.int32)[owners_of(tally_starts)[rows]] + tallies.rows["person"][rows]
    order, starts = by_owner(person, labels.people)
    best = order[places_of(starts) < FAVOURITES]

    taste_starts, vectors = tastes
    placed = np.asarray(vectors.any(axis=1))
    near = index.near(vectors[placed], NEAR_EACH_TASTE)
    owners = np.concatenate([person[best], np.tile(owners_of(taste_starts)[placed], near.shape[1])])
    order, starts = by_owner(owners, labels.people)
    return starts, np.concatenate([tallies.rows["key"][rows[best]], near.T.ravel()])[order]
