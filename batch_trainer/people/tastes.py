"""The first, too fine, division of an account: tastes, each the pieces nearest to an exemplar."""

import warnings

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import affinity_propagation
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize

from batch_trainer.people.account import Account, centred
from whoplays.compiled import Array
from whoplays.ragged import owners_of

SMALL = 100  # pieces
SAMPLE = 400  # pieces among which exemplars are sought
SPREADS = 4


def find_tastes(account: Account, seed: int) -> Array:
    """Each piece's taste. In a small account every piece is its own exemplar."""
    pieces = len(account.vectors)
    if pieces <= SMALL:
        return np.arange(pieces, dtype=np.int32)
    vectors = _spread(account, seed)
    sample = vectors[np.linspace(0, pieces - 1, min(SAMPLE, pieces)).astype(int)]
    similarity = sample @ sample.T
    with warnings.catch_warnings():
        # Exemplars that have not settled are still a fair start, and so is one among equal pieces.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "All samples have mutually equal similarities")
        exemplars, _ = affinity_propagation(
            similarity,
            preference=np.quantile(similarity, 0.95),
            damping=0.6,
            max_iter=40,
            convergence_iter=5,
            random_state=seed,
        )
    return pairwise_distances_argmin(vectors, sample[exemplars if len(exemplars) else [0]])


def _spread(account: Account, seed: int) -> Array:
    """Average each piece's vector with those of the pieces that share its marks, so that it shows who plays it here."""
    links = account.links
    play, kind = np.nonzero(links.mention >= 0)
    mention = links.mention[play, kind]
    mark = np.cumsum(links.first == np.arange(len(links.first))) - 1
    shape = len(account.vectors), len(mark) and mark[-1] + 1
    has = csr_array(
        (1 / np.sqrt(links.repeats[mention], dtype=np.float32), (owners_of(account.piece_starts)[play], mark[mention])),
        shape,
    )
    # A mark that comes up in many sessions, such as a broad genre, counts less.
    per_mark = (1 / (has.sum(axis=0) * (1 + np.bincount(mark) / 10))).astype(np.float32)[:, None]
    # The noise spreads too, and so shows what the marks say where the vectors are blind to it.
    vectors = account.directions[0]
    vectors = vectors + centred(np.random.default_rng(seed).standard_normal(vectors.shape, np.float32))
    for _ in range(SPREADS):
        vectors = centred(normalize(has @ (per_mark * (has.T @ vectors)) + 0.1 * vectors))
    return vectors
