"""The paper's rival recommenders, which factorise what each account has played, and AURec's mix at any alpha."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.special import expit

from batch_trainer.aurec import bpr as aurec_bpr
from batch_trainer.graph import uniform
from whoplays.compiled import Array, kernel
from whoplays.vectors import dot
from whoplays_tools.evaluation.households.halves import Halves
from whoplays_tools.evaluation.households.recommenders import Scorer

MMMF_EPOCHS, MMMF_RATE, MMMF_DECAY = 30, 0.02, 0.05
CLIMF_EPOCHS, CLIMF_RATE, CLIMF_DECAY, CLIMF_ITEMS = 30, 0.02, 0.001, 32


def _played(halves: Halves) -> sparse.csr_array:
    return halves.counts(halves.history.account, halves.history.item).sign()


def _scorer(halves: Halves, accounts: Array, items: Array) -> Scorer:
    return lambda rows: accounts[halves.new_account[rows]] @ items.T


def _start(halves: Halves, rng: np.random.Generator) -> Iterator[Array]:
    for rows in (len(halves.accounts), len(halves.items)):
        yield rng.normal(0, 0.01, (rows, halves.settings.factors)).astype(np.float32)


def bpr(halves: Halves) -> Scorer:
    from implicit.cpu.bpr import BayesianPersonalizedRanking

    settings = halves.settings
    model = BayesianPersonalizedRanking(
        settings.factors,
        settings.bpr_learning_rate,
        settings.bpr_regularisation,
        iterations=settings.bpr_epochs,
        num_threads=1,
        random_state=settings.seed,
    )
    model.fit(sparse.csr_matrix(_played(halves)), show_progress=False)
    return _scorer(halves, model.user_factors, model.item_factors)


def mmmf(halves: Halves) -> Scorer:
    """Weimer et al.'s maximum-margin factorisation, with the ranking loss."""
    accounts, items = _start(halves, np.random.default_rng(halves.settings.seed))
    played = _played(halves)
    played.sort_indices()
    _widen_margins(accounts, items, played.nonzero()[0], played.indptr, played.indices, halves.settings.seed)
    return _scorer(halves, accounts, items)


@kernel
def _widen_margins(accounts: Array, items: Array, owners: Array, starts: Array, played: Array, seed: int) -> None:
    """Steps down `max(0, 1 - account . (played - other))`, with weight decay."""
    for step in range(MMMF_EPOCHS * len(played)):
        pair, other = int(uniform(seed, 2 * step) * len(played)), int(uniform(seed, 2 * step + 1) * len(items))
        theirs = played[starts[owners[pair]] : starts[owners[pair] + 1]]
        if theirs[min(int(np.searchsorted(theirs, other)), len(theirs) - 1)] != other:
            account, better, worse = accounts[owners[pair]], items[played[pair]], items[other]
            slope = MMMF_RATE * (dot(account, better) - dot(account, worse) < 1)
            keep = 1 - MMMF_RATE * MMMF_DECAY
            for k in range(len(account)):
                was = account[k]
                account[k] = keep * was + slope * (better[k] - worse[k])
                better[k], worse[k] = keep * better[k] + slope * was, keep * worse[k] - slope * was


def climf(halves: Halves) -> Scorer:
    """Shi et al.'s CLiMF: steps up `sum_j log sigmoid(f_j) + sum_jk log(1 - sigmoid(f_k - f_j))` over played items.

    The double sum is taken over a sample of an account's items at a time, since an account may have thousands.
    """
    rng, played = np.random.default_rng(halves.settings.seed), _played(halves)
    accounts, items = _start(halves, rng)
    lengths = np.diff(played.indptr)
    for account in rng.permutation(np.repeat(np.arange(len(lengths)), CLIMF_EPOCHS * (lengths // CLIMF_ITEMS + 1))):
        drawn = rng.choice(lengths[account], min(CLIMF_ITEMS, lengths[account]), replace=False)
        rows, own = played.indices[played.indptr[account] + drawn], accounts[account].copy()
        scores = items[rows] @ own
        slopes = expit(-scores) + (2 * expit(scores - scores[:, None]) - 1).mean(1)
        accounts[account] += CLIMF_RATE * (slopes @ items[rows] - CLIMF_DECAY * own)
        items[rows] += CLIMF_RATE * (np.outer(slopes, own) - CLIMF_DECAY * items[rows])
    return _scorer(halves, accounts, items)


def aurec_mixes(halves: Halves, past: Array, new: Array, alphas: Sequence[float]) -> Iterator[Scorer]:
    """AURec for each alpha. `past` and `new` give each session's person, numbered across accounts."""
    by_person = halves.counts(past[halves.history.session], halves.history.item).sign()
    by_person.resize(max(past.max(), new.max()) + 1, by_person.shape[1])
    account_score = _scorer(halves, *aurec_bpr(_played(halves), halves.settings))
    people, items = aurec_bpr(by_person, halves.settings)

    def mix(alpha: float) -> Scorer:
        return lambda rows: (1 - alpha) * account_score(rows) + alpha * people[new[rows]] @ items.T

    return map(mix, alphas)
