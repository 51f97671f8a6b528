"""Scores of found people and of lists. Frames have the truth of `Homes` and a method's `person_id`."""

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from whoplays.compiled import Array
from whoplays_tools.evaluation.results import Scores, mean

SHARED = pl.col("size") > 1
LISTED = 100  # the ranks over which MRR and MAP are taken
PRECISION_AT = (1, 2, 3, 5, 10, 20)


def by_visit(plays: pl.DataFrame) -> pl.DataFrame:
    """Each visit, with the `person_id` that most of its plays were given."""
    return plays.group_by("visit", maintain_order=True).agg(
        pl.col("account_id", "person", "size").first(), pl.col("person_id").mode().sort().first()
    )


def judged(rows: pl.DataFrame, past: pl.DataFrame) -> pl.DataFrame:
    """The rows, with the true person that their `person_id` stands for as `guess`, and whether that is `right`.

    Found and true people are paired one to one on the past alone, so an id that drifts later counts as wrong.
    """
    pairs = []
    for (account,), theirs in past.drop_nulls("person_id").group_by("account_id"):
        sides = theirs["person_id"], theirs["person"]
        overlap = contingency_matrix(*(side.rank("dense").to_numpy() for side in sides))
        found, true = (side.unique().sort()[at] for side, at in zip(sides, linear_sum_assignment(-overlap)))
        pairs += [(account, *pair) for pair in zip(found, true)]
    guesses = pl.DataFrame(pairs, dict.fromkeys(["account_id", "person_id", "guess"], pl.String), orient="row")
    rows = rows.join(guesses, ["account_id", "person_id"], how="left", maintain_order="left")
    return rows.with_columns(right=pl.col("guess").eq_missing(pl.col("person")))


def nmi(rows: pl.DataFrame, singles: bool = False) -> float:
    """The mean over shared accounts. Accounts of one, the `singles`, score 1 for nothing if the count is known."""
    accounts = rows.filter(SHARED | singles).partition_by("account_id")
    return mean([normalized_mutual_info_score(a["person"], a["person_id"].fill_null("guest")) for a in accounts])


def accuracy(rows: pl.DataFrame) -> float:
    """The mean over shared accounts. With one answer for each row, this is also the micro F-score."""
    return mean(rows.filter(SHARED).group_by("account_id").agg(pl.mean("right"))["right"])


def macro_f(rows: pl.DataFrame) -> float:
    """The F-score of each true person, averaged in each shared account and then over them."""
    rows, whose = rows.filter(SHARED), ("account_id", "person")
    guessed = rows.group_by("account_id", person="guess").len("guessed")
    people = rows.group_by(whose).agg(pl.len(), pl.sum("right")).join(guessed, whose, how="left").fill_null(0)
    f = 2 * pl.col("right") / (pl.col("len") + pl.col("guessed"))
    return mean(people.group_by("account_id").agg(f=f.mean())["f"])


def count_scores(past: pl.DataFrame) -> Scores:
    accounts = past.group_by("account_id").agg(pl.first("size"), found=pl.col("person_id").drop_nulls().n_unique())
    size, found = accounts["size"].to_numpy(), accounts["found"].to_numpy().astype(int)
    return {
        "count_mae": mean(np.abs(found - size)),
        "count_rmse": mean((found - size) ** 2) ** 0.5,
        "singles_split": mean(found[size == 1] > 1),
        "shared_found": mean(found[size > 1] > 1),
    } | {f"count_mae_of_{n}": mean(np.abs(found[size == n] - n)) for n in range(1, 9)}


def session_scores(past: pl.DataFrame, new: pl.DataFrame) -> Scores:
    """The paper's table, from one row for each session."""
    scores: Scores = {}
    for half, rows in (("past", judged(past, past)), ("new", judged(new, past))):
        scores |= {f"{half}_nmi": nmi(rows), f"{half}_macro_f": macro_f(rows), f"{half}_micro_f": accuracy(rows)}
        scores[f"{half}_nmi_with_singles"] = nmi(rows, singles=True)
    return scores


def hits_of(asked: pl.DataFrame, ranks: int, wanted: str = "rest") -> Array:
    """By row and rank, whether that item of the row's `recommendations` is among its `wanted` items."""
    asked = asked.with_row_index("row")
    offered = asked.select("row", item=pl.col("recommendations").list.head(ranks)).explode("item").drop_nulls()
    offered = offered.with_columns(rank=pl.int_range(pl.len()).over("row"))
    found = offered.join(asked.select("row", item=wanted).explode("item"), ["row", "item"], how="semi")
    hits = np.zeros((len(asked), ranks), bool)
    hits[found["row"].to_numpy(), found["rank"].to_numpy()] = True
    return hits


def reciprocal_rank(hits: Array) -> float:
    return mean((hits / np.arange(1, hits.shape[1] + 1)).max(1))


def list_scores(asked: pl.DataFrame) -> Scores:
    """Of each session's `recommendations` against the `rest` of it."""
    hits = hits_of(asked, LISTED)
    precision = hits.cumsum(1) / np.arange(1, LISTED + 1)
    wanted = np.minimum(asked["rest"].list.n_unique().to_numpy(), LISTED)
    scores = {"mrr": reciprocal_rank(hits), "map": mean((precision * hits).sum(1) / wanted)}
    return scores | {f"precision_at_{k}": mean(precision[:, k - 1]) for k in PRECISION_AT}
