"""Keeps a huge log's evaluation short."""

import numpy as np
import polars as pl

FEWEST_ACCOUNTS = 10


def sample_accounts(plays: pl.DataFrame, most_plays: int, most_accounts: int | None = None) -> pl.DataFrame:
    """Whole accounts, the same ones every time."""
    accounts = plays.group_by("account_id").len().sort("account_id")
    accounts = accounts[np.random.default_rng(0).permutation(len(accounts))][:most_accounts]
    kept = accounts.filter((pl.col("len").cum_sum() <= most_plays) | (pl.row_index() < FEWEST_ACCOUNTS))
    return plays.join(kept, "account_id", how="semi", maintain_order="left")
