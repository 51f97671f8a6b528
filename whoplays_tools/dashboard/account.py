"""What the account page shows: the people, their sessions, and the map of those."""

from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from whoplays.compiled import Array
from whoplays.engine import Engine
from whoplays.reasons import recommendations
from whoplays.reports import TOP, AccountReport

TIMELINE_SESSIONS = 5000
# t-SNE takes about a second for this many points.
MAP_SESSIONS, MAP_EXEMPLARS = 300, 60
_FEWEST_FOR_TSNE = 12
_MS = pl.col("timestamp").dt.epoch("ms")
_GROUP = pl.coalesce("group", "title", "item_id").alias("name")


def describe_account(report: AccountReport, engine: Engine) -> dict[str, Any]:
    plays, sessions = report.plays.with_columns(_GROUP), _sessions(report)
    offers = recommendations(engine, report)
    persons = []
    for person_id, share in report.people.select("person_id", "share").rows():
        own = plays.filter(person_id=person_id)
        groups = own.group_by("name", maintain_order=True).agg(share=pl.len() / len(own))
        persons.append(
            {
                "person_id": person_id,
                "share": share,
                "groups": groups.sort("share", descending=True, maintain_order=True).head(TOP).to_dicts(),
                "hours": np.bincount(own["timestamp"].dt.hour().to_numpy(), minlength=24).tolist(),
                "recommendations": offers.filter(person_id=person_id).to_dicts(),
            }
        )
    # The share of plays that are not by whoever plays that artist most: 0 if no artist is shared.
    counts = plays.drop_nulls("person_id").group_by("name", "person_id").len()
    by_others = int(counts.group_by("name").agg(pl.col("len").sum() - pl.col("len").max())["len"].sum())
    return {
        "first_play": plays.select(_MS.min()).item(),
        "last_play": plays.select(_MS.max()).item(),
        "overlap": by_others / max(len(plays), 1),
        "handovers": int((sessions["split"] == "handover").sum()),
        "session_count": len(sessions),
        "sessions": sessions.sort("start", maintain_order=True).tail(TIMELINE_SESSIONS).to_dicts(),
        "persons": persons,
    }


def map_sessions(report: AccountReport) -> dict[str, Any]:
    """Sessions and exemplars with an `x` and a `y` from 0 to 1. Who played a session has no say in its place."""
    sessions, (exemplars, owners) = _sessions(report), report.exemplars()
    if sessions.is_empty():
        return {"of": 0, "sessions": [], "exemplars": []}
    # Each person gets as many points as the others, if they have the sessions, so that a small one is not lost.
    by_person = sessions.with_row_index().group_by("person_id").agg("index")["index"]
    shown = np.sort(
        np.concatenate([own.to_numpy()[_spread(len(own), MAP_SESSIONS // len(by_person))] for own in by_person])
    )
    tastes = _spread(len(owners), MAP_EXEMPLARS)
    vectors = report.session_vectors()
    x, y = _flatten(np.concatenate([vectors[shown], exemplars[tastes]])).T
    nearest = (2 * exemplars[tastes] @ vectors.T - (vectors**2).sum(axis=1)).argmax(axis=1)
    described = report.people.select("person_id")[owners[tastes]].with_columns(sessions["group"][nearest])
    places = pl.DataFrame({"x": x, "y": y}).cast(pl.Float64).select(pl.all().round(4))
    return {
        "of": len(sessions),
        "sessions": sessions[shown].hstack(places[: len(shown)]).to_dicts(),
        "exemplars": described.hstack(places[len(shown) :]).to_dicts(),
    }


def _sessions(report: AccountReport) -> pl.DataFrame:
    return report.plays.group_by("session", maintain_order=True).agg(
        pl.col("split").first(),
        pl.col("person_id").last(),
        start=_MS.min(),
        plays=pl.len(),
        confidence=pl.col("confidence").cast(pl.Float64).mean().round(3),
        group=pl.col("group").drop_nulls().mode().min(),
    )


def _spread(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def _flatten(vectors: Array) -> Array:
    """Two dimensions, by t-SNE or, for a few points, by their principal components."""
    from sklearn.manifold import TSNE  # seconds to import, which the other pages need not wait for

    # An exemplar is one of the sessions, and t-SNE would set equal points a little apart.
    vectors, rows = np.unique(vectors.astype(np.float64), axis=0, return_inverse=True)
    centred = np.pad(vectors - vectors.mean(axis=0), ((0, 1), (0, 1)))
    with threadpool_limits(1):
        points = centred[:-1] @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
        if len(vectors) >= _FEWEST_FOR_TSNE:
            perplexity = min(30, (len(vectors) - 1) / 3)
            start = 1e-4 * points / points[:, 0].std()
            points = TSNE(perplexity=perplexity, init=start, max_iter=500, random_state=0).fit_transform(vectors)
    span = np.ptp(points, axis=0)
    return np.where(span > 1e-9, (points - points.min(axis=0)) / np.maximum(span, 1e-9), 0.5)[rows]
