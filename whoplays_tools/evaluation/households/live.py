"""The `live` protocol: train on the past, then answer the rest play by play, as a worker would."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import polars as pl

from batch_trainer.pipeline import train
from batch_trainer.settings import TrainSettings
from whoplays.assigner import Assigner
from whoplays.plays import PLAY_SCHEMA
from whoplays.settings import EngineSettings
from whoplays_tools.evaluation.households import scores
from whoplays_tools.evaluation.households.homes import LONG_VISIT, SEEN, Homes
from whoplays_tools.evaluation.results import Scores, mean

LIVE, LIVE_METHODS = "live", ("default", "one-person", "paper")
HANDOVER_PLAYS = 10  # a handover is found if a session begins within this many of the new person's plays
RANKS = 20
ANSWERS = ("person_id", "session_id", "confidence", "recommendations")
LONG = pl.col("length") >= LONG_VISIT
STREAM = ("account_id", "device_id")


def run_live(
    homes: Homes, catalog: pl.DataFrame | None, settings: TrainSettings, methods: Collection[str]
) -> Iterator[tuple[str, Scores]]:
    for method in (name for name in LIVE_METHODS if name in methods):
        training = train(
            homes.past.select(*PLAY_SCHEMA),
            catalog,
            replace(settings, method="paper" if method == "paper" else "default"),
            people=dict.fromkeys(homes.sizes, 1) if method == "one-person" else None,
        )
        past, plays = homes.past.with_columns(training.labels["person_id"]), homes.live.select(*PLAY_SCHEMA)
        answers = Assigner(training.snapshot).assign(plays)
        yield method, live_scores(past, homes.live.hstack(answers.select(ANSWERS)))
        if method != "paper":
            answers = Assigner(training.snapshot, EngineSettings(only_new=True)).assign(plays)
            yield f"{method}-only-new", _lists(past, homes.live.hstack(answers.select(ANSWERS)))


def live_scores(past: pl.DataFrame, live: pl.DataFrame) -> Scores:
    """`past` has a method's `person_id`, and `live` all of its `ANSWERS`."""
    live = scores.judged(live, past)
    openings = live.filter(LONG, ~pl.col("handover"))
    tenth = (pl.col("confidence") * 10).floor().clip(0, 9)
    overconfidence = live.group_by(tenth.alias("tenth")).agg((pl.col("confidence") - pl.col("right")).sum())
    return {
        "past_nmi": scores.nmi(scores.by_visit(past.filter(LONG))),
        **scores.count_scores(past),
        "nmi_at_5": scores.nmi(openings.filter(nth=SEEN)),
        "accuracy_at_1": scores.accuracy(openings.filter(nth=1)),
        "accuracy_at_5": scores.accuracy(openings.filter(nth=SEEN)),
        "accuracy_all_plays": scores.accuracy(live),
        "calibration_error": float(overconfidence["confidence"].abs().sum()) / len(live),
        **_handovers(live),
        **_lists(past, live),
    }


def _handovers(live: pl.DataFrame) -> Scores:
    """A cut counts against a method unless it is the first near a handover, or comes after a real pause."""
    opens = pl.col("session_id").is_first_distinct().over(STREAM)
    cuts = live.filter(opens, pl.col("handover") | (pl.col("nth") > 1))
    found = cuts.filter("handover", pl.col("nth") <= HANDOVER_PLAYS)["visit"].n_unique()
    if not (real := live.filter("handover")["visit"].n_unique()):
        return {}
    return {
        "handover_recall": found / real,
        "handover_precision": found / max(len(cuts), 1),
        "handover_f1": 2 * found / (real + len(cuts)),
    }


def _lists(past: pl.DataFrame, live: pl.DataFrame) -> Scores:
    """The list that stands at a visit's fifth play, against the rest of the visit and against what is new in it."""
    whose = ("account_id", "person", "item_id")
    unheard = pl.concat([past.select(whose), live.select(whose)]).select(pl.struct(whose).is_first_distinct())
    live, later = live.with_columns(unheard=unheard.to_series().tail(len(live))), pl.col("nth") > SEEN
    standing = pl.when(pl.col("recommendations").is_not_null()).then("index").forward_fill().over(STREAM)
    asked = (
        live.with_row_index()
        .with_columns(standing=standing)
        .filter(LONG, ~pl.col("handover"), pl.col("nth") >= SEEN)
        .group_by("visit")
        .agg(
            pl.col("account_id", "person", "size", "standing").first(),
            rest=pl.col("item_id").filter(later),
            fresh=pl.col("item_id").filter(later & pl.col("unheard")),
        )
    )
    asked = asked.with_columns(live["recommendations"].gather(asked["standing"]))
    hits = scores.hits_of(asked, RANKS)
    discoveries = scores.hits_of(asked.filter(pl.col("fresh").list.len() > 0), RANKS, "fresh")
    offered = asked.filter(scores.SHARED).select("account_id", "person", item_id="recommendations")
    offered = offered.explode("item_id").drop_nulls()
    housemates = offered.join(past, ["account_id", "item_id"], how="semi").join(past, whose, how="anti")
    return {
        "precision_at_1": mean(hits[:, 0]),
        "precision_at_20": mean(hits),
        "mrr_at_20": scores.reciprocal_rank(hits),
        "housemates_items": len(housemates) / len(offered) if len(offered) else float("nan"),
        "discovery_precision_at_20": mean(discoveries),
        "discovery_mrr_at_20": scores.reciprocal_rank(discoveries),
    }
