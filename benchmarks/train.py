"""`whoplays train` by each method, beside the plain pipeline: python -m benchmarks.train HOMES PLAIN_PYTHON

HOMES has history.parquet, catalog.parquet and truth.parquet (event_id, account_id, user, visit). Each program is
timed from start to exit, with its compiled code cached. PLAIN_PYTHON has gensim, implicit, polars and
scikit-learn; gensim needs Python 3.13 or earlier.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import normalized_mutual_info_score

from benchmarks.running import run, whoplays


def past_nmi(homes: Path, labels: Path) -> float:
    """Over the shared accounts' visits of ten plays or more, each labelled by most of its plays."""
    plays = pl.read_parquet(homes / "truth.parquet").join(
        pl.read_parquet(labels).select("event_id", "person_id"), "event_id"
    )
    plays = plays.filter(pl.col("user").n_unique().over("account_id") > 1, pl.len().over("account_id", "visit") >= 10)
    visits = plays.group_by("account_id", "visit").agg(
        pl.col("user").first(), pl.col("person_id").cast(str).mode().sort().first()
    )
    accounts = visits.fill_null("").partition_by("account_id")
    return float(np.mean([normalized_mutual_info_score(rows["user"], rows["person_id"]) for rows in accounts]))


if __name__ == "__main__":
    homes = Path(sys.argv[1])
    history, catalog = homes / "history.parquet", homes / "catalog.parquet"
    with tempfile.TemporaryDirectory() as folder:
        labels = Path(folder, "labels.parquet")
        plain = run("-m", "benchmarks.plain_pipeline", history, catalog, labels, python=sys.argv[2]).seconds
        print(f"plain pipeline: {plain:.1f} s, past_nmi {past_nmi(homes, labels):.3f}")
        for method in ("paper", "default"):
            train = ("train", history, "--catalog", catalog, "--labels", labels, "--method", method, "--model")
            whoplays(*train, Path(folder, f"{method}-compiling"))
            ours = whoplays(*train, Path(folder, method)).seconds
            print(f"{method}: {ours:.1f} s, {plain / ours:.2f} times as fast, past_nmi {past_nmi(homes, labels):.3f}")
