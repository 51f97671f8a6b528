"""Runs the household protocols over the seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from whoplays_tools.evaluation.households import timelines
from whoplays_tools.evaluation.households.halves import Halves
from whoplays_tools.evaluation.households.homes import LONG_VISIT, Homes, as_logged, with_visits
from whoplays_tools.evaluation.households.live import LIVE, LIVE_METHODS, run_live
from whoplays_tools.evaluation.households.sessions import Experiments
from whoplays_tools.evaluation.results import Results, Tell
from whoplays_tools.evaluation.sampling import sample_accounts
from whoplays_tools.evaluation.settings import HouseholdSettings

MOST_ACCOUNTS = 2000
ROUGH_SAMPLE = 4  # times --max-plays are kept before the protocols drop what they cannot use
FEWEST_MERGED = 3  # people, for an account of one and an account of two


@dataclass
class Evaluation:
    """`truth` is the column that names the people, or None if accounts are merged."""

    truth: str | None
    results: Results = field(default_factory=Results)
    data: dict[str, dict[str, int]] = field(default_factory=dict)  # what each protocol ran on, with its last seed
    notes: list[str] = field(default_factory=list)


def find_truth(plays: pl.DataFrame, columns: Sequence[str]) -> str | None:
    """The first of the columns that most plays fill, and that has two values in some account."""
    for column in (name for name in columns if name in plays):
        named = plays.select("account_id", column).filter(pl.col(column) != "")
        if 2 * len(named) > len(plays) and not named.unique()["account_id"].is_unique().all():
            return column
    return None


def evaluate_households(
    plays: pl.DataFrame,
    catalog: pl.DataFrame | None,
    truth: str | None,
    protocols: Sequence[str],
    methods: Sequence[str],
    settings: HouseholdSettings,
    tell: Tell = lambda line: None,
) -> Evaluation:
    evaluation, merge, timeout = Evaluation(truth), truth is None, settings.timeout
    plays = plays.with_columns(person=truth or "account_id").filter(pl.col("person") != "")
    if truth in (None, "device_id"):  # it would give the answer away
        plays = plays.with_columns(device_id=pl.lit(None, pl.String))
    given, plays = len(plays), sample_accounts(plays, ROUGH_SAMPLE * settings.max_plays)
    visits = with_visits(plays, timeout)

    def usable(names: Sequence[str], kept: pl.DataFrame, need: str) -> pl.DataFrame:
        people = kept.select("account_id", "person").unique()
        if len(people) < FEWEST_MERGED if merge else people["account_id"].is_unique().all():
            lacking = f"it takes {FEWEST_MERGED} ids" if merge else "it takes an account with two people"
            evaluation.notes.append(f"Not run: {', '.join(names)}. Here {lacking} {need}.")
            return kept.clear()
        sample = sample_accounts(kept, settings.max_plays, MOST_ACCOUNTS)
        if len(sample) < len(kept) or len(plays) < given:
            evaluation.notes.append(f"{', '.join(names)}: a sample of {len(sample):,} of the log's {given:,} plays.")
        return sample

    if LIVE in protocols and set(methods) & set(LIVE_METHODS):
        kept = timelines.regulars(visits, settings.light) if merge else visits
        sample = usable([LIVE], kept, f"with {timelines.FEWEST_VISITS} sessions each" if merge else "in it")
        for seed in range(settings.seeds if len(sample) else 0):
            homes = timelines.with_handovers(sample, timeout, seed) if merge else as_logged(sample, timeout)
            if homes.live.is_empty() or homes.past.is_empty():
                evaluation.notes.append(f"Not run: {LIVE}, seed {seed}. No session is left to hold back.")
                continue
            evaluation.data[LIVE] = _extent(homes)
            for method, scores in run_live(homes, catalog, settings.training(), methods):
                evaluation.results.add(LIVE, method, seed, scores)
                tell(f"seed {seed}: {LIVE}, {method}")

    if halved := [name for name in protocols if name != LIVE]:
        need = f"with two sessions each of {LONG_VISIT} plays, counting items played {timelines.FEWEST_PLAYS} times"
        sample = usable(halved, timelines.cleaned(visits), need)
        for seed in range(settings.seeds if len(sample) else 0):
            homes = timelines.in_halves(sample, merge, timeout, seed, settings.random_halves)
            evaluation.data |= dict.fromkeys(halved, _extent(homes))
            experiments = Experiments(Halves(homes, catalog, settings.training(seed)))
            for stage in (experiments.run, experiments.sweep)[: 1 + settings.full]:
                for protocol, method, scores in stage(halved, methods):
                    evaluation.results.add(protocol, method, seed, scores)
                    tell(f"seed {seed}: {protocol}, {method}")
    return evaluation


def _extent(homes: Homes) -> dict[str, int]:
    return {
        "accounts": len(homes.sizes),
        "shared accounts": homes.shared,
        "people": sum(homes.sizes.values()),
        "past plays": len(homes.past),
        "new plays": len(homes.live),
        "long new sessions": len(homes.live.filter(nth=LONG_VISIT)),
    }
