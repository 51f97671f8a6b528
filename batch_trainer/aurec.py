"""AURec: BPR over accounts and BPR over people, mixed by alpha."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import sparse

from batch_trainer.graph import uniform
from batch_trainer.labels import Labels
from batch_trainer.settings import TrainSettings
from batch_trainer.skipgram import sigmoid
from whoplays.compiled import Array, kernel
from whoplays.ragged import starts_from
from whoplays.vectors import dot

LISTED = 100  # a person's list has their best items, and as many again of the best that they have not played
SCORES = 4_000_000  # computed at a time


def aurec_lists(labels: Labels, item_plays: Array, settings: TrainSettings) -> tuple[Array, Array]:
    """Each person's range, and the items by `(1 - alpha) * account's score + alpha * person's score`."""
    history = labels.history
    kept = np.flatnonzero(item_plays >= (settings.min_plays if (item_plays >= settings.min_plays).sum() > 1 else 1))
    by_account, by_person = (
        sparse.csr_array((np.ones(len(history), bool), (owner, history.item)), shape=(rows, len(item_plays)))[:, kept]
        for owner, rows in ((history.account, len(history.account_ids)), (labels.row, labels.people))
    )
    with ThreadPoolExecutor(2) as threads:
        (accounts, account_items), (people, person_items) = threads.map(
            lambda m: bpr(m, settings), (by_account, by_person)
        )
    owners = np.hstack([(1 - settings.alpha) * accounts[labels.account_of], settings.alpha * people])
    items, lists, rows = np.hstack([account_items, person_items]), [], max(1, SCORES // len(kept))
    for start in range(0, len(owners), rows):
        scores, played = owners[start : start + rows] @ items.T, by_person[start : start + rows].toarray()
        listed = _best(scores) | _best(np.where(played, -np.inf, scores))
        lists += [kept[mask][np.argsort(-theirs[mask], kind="stable")] for theirs, mask in zip(scores, listed)]
    return starts_from(np.array([len(theirs) for theirs in lists])), np.concatenate(lists).astype(np.int32)


def _best(scores: Array) -> Array:
    best, most = np.zeros(scores.shape, bool), min(LISTED, scores.shape[1])
    np.put_along_axis(best, np.argpartition(scores, -most, axis=1)[:, -most:], True, axis=1)
    return best


def bpr(played: sparse.csr_array, settings: TrainSettings) -> tuple[Array, Array]:
    """Factors of the rows and of the items. The last of a row's is 1, so that the item's is its bias."""
    rng, width = np.random.default_rng(settings.seed), settings.factors + 1
    owners, items = ((rng.random((rows, width), np.float32) - 0.5) / settings.factors for rows in played.shape)
    owners[:, -1] = 1
    rows, columns = (side.astype(np.int32) for side in played.nonzero())
    # One bit for each of 16 times as many hashes as pairs: a negative is seldom passed over wrongly.
    liked = np.zeros(1 << (16 * len(rows) + 1).bit_length(), bool)
    rate, decay = np.float32(settings.bpr_learning_rate), np.float32(settings.bpr_regularisation)
    _descend(owners, items, rows, columns, liked, settings.bpr_epochs * len(rows), rate, decay, settings.seed)
    return owners, items


@kernel
def _descend(
    owners: Array,
    items: Array,
    rows: Array,
    columns: Array,
    liked: Array,
    steps: int,
    rate: np.float32,
    decay: np.float32,
    seed: int,
) -> None:
    """Steps up `log sigmoid(owner . (played - other))`, with the other item drawn by popularity."""
    mask, keep, last = len(liked) - 1, np.float32(1) - rate * decay, owners.shape[1] - 1
    for pair in range(len(rows)):
        liked[(rows[pair] * len(items) + columns[pair]) & mask] = True
    for step in range(steps):
        pair, other = int(uniform(seed, 2 * step) * len(rows)), columns[int(uniform(seed, 2 * step + 1) * len(rows))]
        if not liked[(rows[pair] * len(items) + other) & mask]:
            owner, played, passed = owners[rows[pair]], items[columns[pair]], items[other]
            slope = rate * sigmoid(dot(owner, passed) - dot(owner, played))
            for k in range(last + 1):
                was, better, worse = owner[k], played[k], passed[k]
                owner[k] = keep * was + slope * (better - worse)
                played[k], passed[k] = keep * better + slope * was, keep * worse - slope * was
            owner[last] = 1
