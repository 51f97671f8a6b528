"""The stage that says who played each play, by the default method or the paper's."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from batch_trainer.history import History
from batch_trainer.labels import Labels
from batch_trainer.paper import cluster_accounts
from batch_trainer.people import Background, Found, Histories, background, find_people
from batch_trainer.settings import TrainSettings
from batch_trainer.spread import Spread, ranges
from whoplays.compiled import Array
from whoplays.ragged import starts_from


def label_history(
    history: History,
    item_group: Array,
    vectors: Array,
    known_counts: Array,
    settings: TrainSettings,
    spread: Spread,
    report: Callable[[float], None],
) -> tuple[Labels, Array | None]:
    """The labels and, by the paper's method, each person's exemplar."""
    starts = history.account_starts
    whole = Histories(starts, history.item, item_group[history.item], history.time, history.session, history.device)
    tasks = [
        (
            Histories(starts[a : b + 1] - starts[a], *(column[starts[a] : starts[b]] for column in whole[1:])),
            known_counts[a:b],
        )
        for a, b in ranges(starts)
    ]

    def gathered(results: Iterable[Any]) -> Iterator[Array]:
        parts = []
        for part in results:
            parts.append(part)
            report(len(parts) / len(tasks))
        return map(np.concatenate, zip(*parts))

    if settings.method == "paper":
        person, people, exemplars = gathered(spread(cluster_accounts, tasks, (vectors, settings)))
        sure, shared = np.ones(len(history), np.float32), (people > 1).astype(np.float32)
        return Labels(history, person, sure, starts_from(people), np.ones(people.sum(), np.float32), shared), exemplars
    found = Found(*gathered(spread(_find, tasks, (background(whole, vectors), settings.seed))))
    people = np.maximum(np.maximum.reduceat(found.person, starts[:-1]) + 1, 1)
    return Labels(history, found.person, found.confidence, starts_from(people), found.certainty, found.shared), None


def _find(histories: Histories, known_counts: Array, usual: Background, seed: int) -> Found:
    return find_people(histories, usual, seed, known_counts=known_counts)
