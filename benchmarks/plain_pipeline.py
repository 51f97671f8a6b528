"""SHE-UI and AURec written plainly with gensim, scikit-learn and implicit, at the settings of `--method paper`.

    python -m benchmarks.plain_pipeline HISTORY CATALOG LABELS

Skip-gram keeps gensim's own step size. What `train` does besides is left out: topics, the index and the snapshot.
"""

import os
import sys

import numpy as np
import polars as pl
from gensim.models import Word2Vec
from implicit.bpr import BayesianPersonalizedRanking
from scipy import sparse
from sklearn.cluster import AffinityPropagation
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize

history, catalog, labels = sys.argv[1:]
rng = np.random.default_rng(0)
plays = pl.read_parquet(history).sort("account_id", "timestamp")
opens = (pl.col("timestamp").diff().over("account_id") > pl.duration(minutes=30)).fill_null(True)
plays = plays.with_columns(session=opens.cum_sum() - 1)
kept = plays.filter(pl.len().over("item_id") >= 10).with_columns(item=pl.col("item_id").rank("dense") - 1)
item, session, items = kept["item"].to_numpy(), kept["session"].to_numpy(), kept["item"].n_unique()
made = (
    kept.unique("item")
    .join(pl.read_parquet(catalog), "item_id")
    .select("item", pl.col("artist").rank("dense") - 1 + items)
)

follows = (session[1:] == session[:-1]) & (item[1:] != item[:-1])
ends = np.hstack([[item[:-1][follows], item[1:][follows]], made.to_numpy().T]).astype(np.int32)
graph = sparse.csr_array((np.ones(ends.shape[1], bool), ends), shape=(ends.max() + 1,) * 2)
graph += graph.T
cumulative = np.append(0, np.cumsum(1 / np.diff(graph.indptr)[graph.indices]))
steps = [rng.permutation(np.tile(np.arange(graph.shape[0]), 10))]
for _ in range(5):
    drawn = rng.uniform(cumulative[graph.indptr[steps[-1]]], cumulative[graph.indptr[steps[-1] + 1]])
    steps.append(graph.indices[cumulative.searchsorted(drawn, "right") - 1])
walks = np.column_stack(steps).tolist()
model = Word2Vec(walks, vector_size=128, sg=1, epochs=12, min_count=1, sample=0, workers=os.cpu_count())
vectors = normalize(model.wv[range(items)] - model.wv.vectors.mean(0))

counts = sparse.csr_array((np.ones(len(item)), (session, item)), shape=(plays["session"].max() + 1, items))
points = normalize(counts.sqrt(), "l1") @ vectors
person, people = np.zeros(len(points), int), 0
for theirs in plays.group_by("account_id", "session").len().sort("session").partition_by("account_id"):
    rows = theirs["session"].to_numpy()
    long = rows[(theirs["len"].to_numpy() >= 10) & points[rows].any(axis=1)]
    long = long[np.linspace(0, len(long) - 1, min(len(long), 400)).astype(int)]
    found = AffinityPropagation(damping=0.7, preference=-0.3 - 0.014 * len(long), random_state=0)
    centres = found.fit(points[long]).cluster_centers_ if len(long) > 1 else []
    person[rows] = people + (pairwise_distances_argmin(points[rows], centres) if len(centres) else 0)
    people += max(len(centres), 1)

owner = kept["account_id"].rank("dense").to_numpy() - 1
account_of = np.zeros(people, int)
account_of[person[session]] = owner
scores = []
for rows in (owner, person[session]):
    bpr = BayesianPersonalizedRanking(factors=64, iterations=100, random_state=0)
    bpr.fit(sparse.csr_matrix((np.ones(len(item), np.float32), (rows, item))), show_progress=False)
    scores.append(bpr.user_factors @ bpr.item_factors.T)
lists = np.argsort(-(0.4 * scores[0][account_of[: len(scores[1])]] + 0.6 * scores[1]), axis=1)[:, :100]
plays.select("event_id", person_id=person[plays["session"].to_numpy()]).write_parquet(labels)
