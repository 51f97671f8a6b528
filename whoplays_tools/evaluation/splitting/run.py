"""Runs the splitting protocols over the seeds. Each seed holds some readers back, and joins only those."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from batch_trainer.change_points import FEWEST_READERS, can_learn, learn_change_points
from batch_trainer.history import first_copies
from batch_trainer.items import item_table
from batch_trainer.joins import Joined, Readers, at_one_moment, end_to_end
from whoplays.change_points import SPREAD, ChangePoints, Streams, normalised_error
from whoplays.compiled import Array
from whoplays.ragged import owners_of, places_of
from whoplays_tools.evaluation.results import Results, Scores, Tell, mean, swept
from whoplays_tools.evaluation.sampling import sample_accounts
from whoplays_tools.evaluation.settings import SplittingSettings
from whoplays_tools.evaluation.splitting.cutoffs import TopicSpace, first_cuts, jumps
from whoplays_tools.evaluation.splitting.probing import Profiles

THESIS, SHUFFLED, FAIR = "thesis", "thesis-shuffled", "fair"
HELD_BACK = 0.2  # of the readers
THESIS_PLAYS = 10  # it joins readers with more plays than this
FAIR_PLAYS, FAIR_MARGIN, FAIR_JOINS = 24, 3, 6000


@dataclass
class Evaluation:
    results: Results = field(default_factory=Results)
    data: dict[str, dict[str, int]] = field(default_factory=dict)  # what each protocol ran on, with its last seed
    notes: list[str] = field(default_factory=list)
    space: TopicSpace | None = None


@dataclass(frozen=True)
class Test:
    joined: Joined
    unjoined: Streams | None = None


def evaluate_splitting(
    plays: pl.DataFrame,
    catalog: pl.DataFrame | None,
    protocols: Sequence[str],
    methods: Sequence[str],
    settings: SplittingSettings,
    tell: Tell = lambda line: None,
) -> Evaluation:
    evaluation, given = Evaluation(), len(plays)
    results, notes = evaluation.results, evaluation.notes
    if len(plays := sample_accounts(plays, settings.max_plays)) < given:
        notes.append(f"This is a sample of {len(plays):,} of {given:,} plays, so the cutoff's units are approximate.")
    plays = plays.filter(first_copies(plays) == np.arange(len(plays)))
    items = item_table(plays, catalog, settings.group_by)
    readers = Readers.of(plays, items.ids)
    training = replace(settings.training(), tsne=settings.tsne)
    space = evaluation.space = TopicSpace(plays, items, training) if {"cutoff", "als"} & set(methods) else None
    cutoffs = space.cutoffs(readers.streams) if space else np.zeros(0)
    if space and not len(cutoffs):
        notes.append("Not run: cutoff and als. No two consecutive plays are of different topics.")

    for seed in range(settings.seeds):
        rng = np.random.default_rng(seed)
        held, others = _hold_back(readers, rng)
        pairs = held[readers.streams.lengths[held] > THESIS_PLAYS]
        first, second = pairs[: len(pairs) // 2 * 2].reshape(2, -1)
        tests = _tests(readers, held, first, second, rng)
        tests = {name: tests[name] for name in protocols if len(tests[name].joined.join)}
        finder = profiles = None
        if "default" in methods and tests and can_learn(teachers := readers.take(others)):
            finder = learn_change_points(teachers, items, seed)
        if "als" in methods and space and len(cutoffs) and THESIS in tests:
            profiles = Profiles(readers.streams, space.topics, seed)

        for protocol, test in tests.items():
            joined = test.joined
            joinable = len(held) if protocol == FAIR else 2 * len(first)
            evaluation.data[protocol] = {"joined streams": len(joined.join), "readers held back": joinable}
            if finder:
                results.add(protocol, "default", seed, _default(finder, test))
            if "middle" in methods:
                results.add(protocol, "middle", seed, _errors(joined.streams.lengths // 2, joined))
            if "cutoff" in methods and space and len(cutoffs):
                for method, scores in _cutoffs(space, cutoffs, test, heat_map=protocol == THESIS):
                    results.add(protocol, method, seed, scores)
            if profiles and protocol == THESIS:
                scores = _errors(profiles.cuts(joined, first, second), joined) | profiles.cross_probe(rng)
                results.add(protocol, "als", seed, scores)
            tell(f"seed {seed}: {protocol}")

    if unrun := [name for name in protocols if name not in evaluation.data]:
        notes.append(f"Not run: {', '.join(unrun)}. Too few readers have more than {THESIS_PLAYS} plays.")
    if "default" in methods and evaluation.data and not any(key[1] == "default" for key in results.values):
        notes.append(f"Not run: default. It takes {FEWEST_READERS} more readers to learn from.")
    return evaluation


def _hold_back(readers: Readers, rng: np.random.Generator) -> list[Array]:
    """A share of the readers, and the others. Two whom the thesis can join are among the first, if there are two."""
    drawn = rng.permutation(len(readers))
    long = np.flatnonzero(readers.streams.lengths[drawn] > THESIS_PLAYS)[:2]
    drawn = np.concatenate([drawn[long], np.delete(drawn, long)])
    return np.split(drawn, [max(int(HELD_BACK * len(drawn)), 2)])


def _tests(readers: Readers, held: Array, first: Array, second: Array, rng: np.random.Generator) -> dict[str, Test]:
    theirs = readers.take(held)
    count = min(FAIR_JOINS, len(theirs.order) // FAIR_PLAYS + 1)
    before = rng.integers(FAIR_MARGIN, FAIR_PLAYS - FAIR_MARGIN + 1, count)
    fair, control = at_one_moment(theirs, before, FAIR_PLAYS - before, rng)
    return {
        THESIS: Test(end_to_end(readers.streams, first, second)),
        SHUFFLED: Test(end_to_end(readers.streams, first, second, rng)),
        FAIR: Test(fair, control.streams if len(control.join) else None),
    }


def _errors(cuts: Array, joined: Joined) -> Scores:
    errors = normalised_error(cuts, joined.join, joined.streams.lengths)
    return {"mean_error": mean(errors), "error_deviation": float(errors.std()), "exact": mean(cuts == joined.join)}


def _alarms(test: Test, in_joined: Array, in_unjoined: Array) -> Scores:
    """Of a method that is not told whether there is a join, from the rows at which it cuts."""
    assert test.unjoined is not None
    streams, join = test.joined
    owner = owners_of(streams.starts)[in_joined]
    near = np.abs(places_of(streams.starts)[in_joined] - join[owner]) <= SPREAD
    return {
        "joins_found": len(np.unique(owner[near])) / len(join),
        "false_cuts": len(np.unique(owners_of(test.unjoined.starts)[in_unjoined])) / len(test.unjoined.lengths),
    }


def _default(finder: ChangePoints, test: Test) -> Scores:
    scores = _errors(finder.only_change(test.joined.streams), test.joined)
    if test.unjoined is not None:
        scores |= _alarms(test, finder.cuts(test.joined.streams)[0], finder.cuts(test.unjoined)[0])
    return scores


def _cutoffs(space: TopicSpace, cutoffs: Array, test: Test, heat_map: bool) -> Iterator[tuple[str, Scores]]:
    streams, sweep = test.joined.streams, {}
    found = jumps(space.topics, streams)
    for cutoff in cutoffs:
        scores = sweep[cutoff] = _errors(first_cuts(found > cutoff, streams), test.joined)
        if test.unjoined is not None:
            scores |= _alarms(test, found > cutoff, jumps(space.topics, test.unjoined) > cutoff)
        yield swept("cutoff", distance=cutoff), scores
    best = min(sweep, key=lambda cutoff: sweep[cutoff]["mean_error"])
    yield "cutoff", sweep[best] | {"best_cutoff": best}
    for damping, topics in space.by_damping.items() if heat_map else ():
        found = jumps(topics, streams)
        for cutoff in cutoffs:
            scores = _errors(first_cuts(found > cutoff, streams), test.joined)
            yield swept("cutoff", damping=damping, distance=cutoff), scores
