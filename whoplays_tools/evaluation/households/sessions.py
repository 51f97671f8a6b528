"""The paper's protocols, `known-count` and `unknown-count`: label past sessions, then each new one from its start."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from batch_trainer.pipeline import train
from batch_trainer.vectors import item_vectors
from whoplays.assigner import Assigner
from whoplays.compiled import Array
from whoplays.plays import PLAY_SCHEMA
from whoplays.settings import EngineSettings
from whoplays.snapshot.parts import MAX_PEOPLE
from whoplays_tools.evaluation.households import factorisations, recommenders, scores
from whoplays_tools.evaluation.households.clusterings import CLUSTERINGS, Clusters, by_items, by_vectors
from whoplays_tools.evaluation.households.embeddings import EMBEDDINGS
from whoplays_tools.evaluation.households.halves import Halves
from whoplays_tools.evaluation.households.homes import LONG_VISIT, SEEN
from whoplays_tools.evaluation.results import Scores, swept

KNOWN, UNKNOWN = "known-count", "unknown-count"
RECOMMENDERS = {
    "popularity": recommenders.popularity,
    "sequential-rules": recommenders.sequential_rules,
    "v-sknn": recommenders.v_sknn,
    "bpr": factorisations.bpr,
    "mmmf": factorisations.mmmf,
    "climf": factorisations.climf,
}
SWEEPS = {"walk_length": (1, 2, 3, 5, 10), "walks": (1, 2, 5, 10, 20), "dimensions": (16, 32, 64, 128, 256, 512)}
RHOS, ALPHAS = (1, 2, 3, 5, 7, 10), (0, 0.2, 0.4, 0.6, 0.8, 1)

Scored = Iterator[tuple[str, str, Scores]]  # a protocol, a method and its scores


@dataclass(frozen=True)
class Served:
    """What the product says of each past session, and at each of a new session's first plays."""

    past: pl.DataFrame
    answers: pl.DataFrame

    def after(self, plays: int) -> pl.DataFrame:
        return self.answers.filter(nth=plays)


class Experiments:
    """One seed's experiments, which share their trainings."""

    def __init__(self, halves: Halves) -> None:
        self.halves, self.served = halves, cache(self._serve)
        # The protocol has already dropped the rare items, over both halves.
        self.paper = replace(halves.settings, method="paper", min_plays=1)

    def run(self, protocols: Collection[str], methods: Collection[str]) -> Scored:
        halves = self.halves
        for method in methods:
            vectors = EMBEDDINGS[method](halves, self.paper) if method in EMBEDDINGS else None
            for protocol in protocols:
                if method in ("default", "paper"):
                    served = self.served(method, protocol)
                    yield protocol, method, _scores(protocol, served.past, served.after(SEEN))
                elif vectors is not None:
                    yield protocol, method, self._judge(protocol, by_vectors(halves, vectors, self._told(protocol)))
                elif method == "one-person":
                    nobody = np.zeros(len(halves.past), int), np.zeros(len(halves.new), int)
                    yield protocol, method, self._judge(protocol, nobody)
                elif method in CLUSTERINGS and (method, protocol) != ("affinity-propagation", KNOWN):
                    counts = self._told(protocol) if method == "affinity-propagation" else self._counts(protocol)
                    yield protocol, method, self._judge(protocol, by_items(halves, CLUSTERINGS[method], counts))
            if UNKNOWN in protocols and method in ("default", "aurec"):
                lists = self.served("default" if method == "default" else "paper", UNKNOWN).after(SEEN)
                yield UNKNOWN, method, scores.list_scores(lists)
            elif UNKNOWN in protocols and method in RECOMMENDERS:
                yield UNKNOWN, method, scores.list_scores(recommenders.lists_of(halves, RECOMMENDERS[method](halves)))

    def sweep(self, protocols: Collection[str], methods: Collection[str]) -> Scored:
        for method in (name for name in ("default", "paper") if name in methods):
            for protocol in protocols:
                for rho in RHOS:
                    new = self.served(method, protocol).after(rho)
                    yield protocol, swept(method, rho=rho), {"new_nmi": scores.nmi(new)}
        for name, values in SWEEPS.items() if "paper" in methods else ():
            for value in values:
                vectors = item_vectors(self.halves.history, self.halves.items, replace(self.paper, **{name: value}))  # type: ignore[arg-type]
                for protocol in protocols:
                    found = by_vectors(self.halves, vectors, self._told(protocol))
                    yield protocol, swept("paper", **{name: value}), self._judge(protocol, found)
        if UNKNOWN in protocols and "aurec" in methods:
            served = self.served("paper", UNKNOWN)
            whose = pl.concat(rows.select("account_id", "person_id") for rows in (served.past, served.after(SEEN)))
            people = whose.select(pl.struct(pl.all()).rank("dense") - 1).to_series().to_numpy()
            earlier, later = np.split(people, [len(served.past)])
            for alpha, mix in zip(ALPHAS, factorisations.aurec_mixes(self.halves, earlier, later, ALPHAS)):
                yield UNKNOWN, swept("aurec", alpha=alpha), scores.list_scores(recommenders.lists_of(self.halves, mix))

    def _serve(self, method: str, protocol: str) -> Served:
        halves, homes, known = self.halves, self.halves.homes, protocol == KNOWN
        settings = self.paper if method == "paper" else halves.settings
        if known:  # its lists are not scored
            settings = replace(settings, bpr_epochs=1)
        people = {account: min(size, MAX_PEOPLE) for account, size in homes.sizes.items()} if known else None
        training = train(homes.past.select(*PLAY_SCHEMA), halves.catalog, settings, people=people)
        past = scores.by_visit(homes.past.with_columns(training.labels["person_id"]))

        # Each new session meets an engine that has seen no other, since the rivals learn from the past alone.
        openings = homes.live.filter(pl.col("nth") <= LONG_VISIT).select(*PLAY_SCHEMA, "visit", "nth")
        turns = openings.with_columns(turn=pl.col("visit").rank("dense").over("account_id")).partition_by("turn")
        serving, answers = EngineSettings(recommendations=0 if known else scores.LISTED), []
        for turn in turns:
            answered = Assigner(training.snapshot, serving).assign(turn.select(*PLAY_SCHEMA))
            answers.append(answered.select("person_id", "recommendations").hstack(turn.select("visit", "nth")))
        standing = pl.concat(answers, rechunk=True).with_columns(pl.col("recommendations").forward_fill().over("visit"))
        return Served(
            halves.past.select("visit").join(past, "visit", maintain_order="left"),
            halves.new.join(standing, "visit", maintain_order="left"),
        )

    def _told(self, protocol: str) -> list[int]:
        return [size * (protocol == KNOWN) for size in self.halves.homes.sizes.values()]

    def _counts(self, protocol: str) -> list[int]:
        """As in the paper, a rival that needs a count and is not told it gets the one that SHE-UI found."""
        if protocol == KNOWN:
            return self._told(protocol)
        found = self.served("paper", UNKNOWN).past.group_by("account_id", maintain_order=True).n_unique()
        return found["person_id"].to_list()

    def _judge(self, protocol: str, clusters: Clusters) -> Scores:
        return _scores(protocol, _labelled(self.halves.past, clusters[0]), _labelled(self.halves.new, clusters[1]))


def _labelled(sessions: pl.DataFrame, clusters: Array) -> pl.DataFrame:
    return sessions.with_columns(person_id=pl.Series(clusters).cast(pl.String))


def _scores(protocol: str, past: pl.DataFrame, new: pl.DataFrame) -> Scores:
    return scores.session_scores(past, new) | (scores.count_scores(past) if protocol == UNKNOWN else {})
