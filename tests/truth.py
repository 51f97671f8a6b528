"""Scores answers against invented homes' true people."""

import polars as pl


def named(history, labels):
    """The true person behind most of each found person's plays."""
    plays = history.select("account_id", "person", person_id=labels["person_id"]).drop_nulls()
    return plays.group_by("account_id", "person_id").agg(guess=pl.col("person").mode().sort().first())


def judged(homes, training, answers, live=None):
    """The live plays with their answers, `right`, and `nth` in the session."""
    live = homes.live if live is None else live
    rows = answers.with_columns(live.select("person", "handover"))
    rows = rows.join(
        named(homes.history, training.labels), ["account_id", "person_id"], how="left", maintain_order="left"
    )
    return rows.with_columns(
        right=pl.col("person").eq_missing(pl.col("guess")), nth=pl.row_index().over("session_id") + 1
    )


def sizes(homes):
    return dict(homes.history.group_by("account_id").agg(pl.col("person").n_unique()).iter_rows())
