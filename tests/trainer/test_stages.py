import hnswlib
import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

from batch_trainer import TrainSettings, train
from batch_trainer.aurec import bpr
from batch_trainer.graph import build_graph, walk
from batch_trainer.items import item_table
from batch_trainer.paper import cluster_sessions
from batch_trainer.ranker import PRIOR, fit_ranker
from batch_trainer.rehearsal import first_weights
from whoplays.engine.candidates import WIDTH
from whoplays.texts import Texts
from whoplays.vectors import session_vectors


def edges(graph):
    return {(a, b) for a, b in zip(*graph.nonzero()) if a <= b}


def test_the_graph_has_the_papers_three_kinds_of_edge():
    metadata = sparse.csr_array(np.array([[1, 1, 0], [1, 0, 0], [0, 0, 1], [0, 0, 1]], np.float32))  # nodes 4, 5, 6
    item, session = np.array([0, 0, 3, 1, 2, 0]), np.array([0, 0, 0, 0, 1, 1])
    described = {(0, 4), (0, 5), (1, 4), (2, 6), (4, 5)}
    assert edges(build_graph(item, session, metadata, np.array([0, 1, 2, -1]))) == {(0, 1), (0, 2)} | described
    assert edges(build_graph(item, session, metadata, np.array([0, 1, 2, 6]))) == {(0, 6), (1, 6), (0, 2)} | described


@pytest.mark.parametrize(("normalised", "expected"), [(True, [6 / 11, 3 / 11, 2 / 11]), (False, [1 / 3] * 3)])
def test_a_step_favours_neighbours_of_low_degree(normalised, expected):
    pairs = np.array([(0, 1), (0, 2), (0, 3), (2, 4), (3, 4), (3, 5)])
    graph = sparse.csr_array((np.ones(6, bool), pairs.T), shape=(7, 7))
    paths = walk(graph + graph.T, 20_000, 3, 0, normalised)
    assert paths.shape == (6 * 20_000, 4) and (graph + graph.T)[paths[:, :-1].ravel(), paths[:, 1:].ravel()].all()
    assert np.bincount(paths[paths[:, 0] == 0, 1])[1:] / 20_000 == pytest.approx(expected, abs=0.012)


def test_a_session_vector_weighs_an_item_by_the_root_of_its_plays():
    found = session_vectors(np.eye(3, dtype=np.float32), np.array([0, 1, 0, 0, 0, 2, -1]), np.array([0, 5, 7]))
    assert found == pytest.approx(np.array([[2 / 3, 1 / 3, 0], [0, 0, 1]]))


@pytest.mark.parametrize("method", ["default", "paper"])
def test_vectors_index_and_topics_follow_the_planted_genres(invented_homes, method, request, tmp_path):
    snapshot = request.getfixturevalue(f"{method}_training").snapshot
    items = invented_homes.catalog.with_columns(
        row=snapshot.items.lookup.rows(Texts.of(invented_homes.catalog["item_id"]))
    )
    genre = items.sort("row")["genre"].to_numpy()
    snapshot.save(tmp_path)
    index = hnswlib.Index("ip", snapshot.items.vectors.shape[1])
    index.load_index(str(tmp_path / "items.hnsw"))
    played = np.flatnonzero(snapshot.items.plays >= 10)
    assert (genre[index.knn_query(snapshot.items.vectors[played], 10)[0]] == genre[played, None]).mean() > 0.9

    topics = pl.DataFrame({"topic": snapshot.items.topic[played], "genre": genre[played]})
    assert topics.select((pl.col("genre") == pl.col("genre").mode().first().over("topic")).mean()).item() > 0.8
    words = set(pl.concat([invented_homes.catalog[name] for name in ("artist", "album", "genre")]))
    assert all(name.split(", ")[0] in words for name in snapshot.names.topics.to_series())


@pytest.mark.parametrize("tsne", [False, True])
def test_topics_come_from_the_catalogs_vectors_if_it_has_them(invented_homes, tsne):
    corner = np.arange(len(invented_homes.catalog)) % 3
    points = 50 * np.eye(3)[corner] + np.random.default_rng(0).normal(0, 0.1, (len(corner), 3))
    catalog = invented_homes.catalog.with_columns(vector=pl.Series(points), decade=pl.Series(1970 + 10 * corner))
    snapshot = train(
        invented_homes.history[:500],
        catalog.select("item_id", "vector", "decade"),
        TrainSettings(tsne=tsne, topic_items=90),
    ).snapshot
    topic = snapshot.items.topic[snapshot.items.lookup.rows(Texts.of(catalog["item_id"]))]
    assert adjusted_rand_score(corner, topic) == 1 and snapshot.items.topic_centres.shape == (3, 2 if tsne else 3)
    assert snapshot.names.topics.text(topic[1]) == "decade 1980"


def test_the_group_is_the_column_that_says_most_about_an_account(invented_homes):
    catalog = invented_homes.catalog.select("item_id", "genre", band="artist", isrc="item_id", year=pl.row_index() % 7)
    assert item_table(invented_homes.history, catalog, None).group_column == "band"
    assert (
        item_table(invented_homes.history.filter(account_id="home-1"), invented_homes.catalog, None).group_column
        == "artist"
    )
    assert item_table(invented_homes.history, catalog, "genre").group_names.n_unique() == 12


def planted(sessions, people=3):
    rng = np.random.default_rng(0)
    person = rng.integers(people, size=sessions)
    return (np.eye(8)[person] + rng.normal(0, 0.05, (sessions, 8))).astype(np.float32), person


@pytest.mark.parametrize("known_count", [0, 3])
@pytest.mark.parametrize("sessions", [40, 50_000])
def test_the_paper_finds_planted_people(sessions, known_count):
    points, person = planted(sessions)
    found, exemplars = cluster_sessions(points, np.full(sessions, 10), known_count, TrainSettings())
    assert adjusted_rand_score(person, found) == 1 and len(exemplars) == 3


@pytest.mark.parametrize("known_count", [0, 2])
@pytest.mark.parametrize(
    "points", [np.ones((1, 8)), np.ones((200, 8)), np.zeros((5, 8))], ids=["one", "identical", "blank"]
)
def test_the_paper_gives_one_person_when_sessions_do_not_differ(points, known_count):
    found, exemplars = cluster_sessions(
        points.astype(np.float32), np.full(len(points), 10), known_count, TrainSettings()
    )
    assert not found.any() and exemplars.tolist() == points[:1].tolist()


def test_without_convergence_there_is_one_person():
    found, exemplars = cluster_sessions(planted(40)[0], np.full(40, 10), 0, TrainSettings(max_iterations=1))
    assert not found.any() and len(exemplars) == 1


def test_bpr_ranks_the_unplayed_items_of_ones_own_camp_first():
    camp = (np.arange(60)[:, None] % 2) == (np.arange(80) % 2)
    played = camp & (np.random.default_rng(0).random(camp.shape) < 0.5)
    owners, items = bpr(sparse.csr_array(played), TrainSettings(bpr_epochs=200))
    scores = np.where(played, -np.inf, owners @ items.T)
    assert np.take_along_axis(camp, np.argsort(-scores, axis=1)[:, :5], 1).mean() > 0.95


def test_the_ranker_learns_a_rule_that_no_weighted_sum_can_hold():
    rng = np.random.default_rng(0)
    x = rng.random((60_000, WIDTH), np.float32)
    truth = 12 * np.abs(x[:, 0] - x[:, 1]) - 6
    hits = (rng.random(len(x)) < expit(truth)).astype(np.float32)
    hits[::30] = 1
    weights = fit_ranker(first_weights(), x, hits, np.arange(0, len(x) + 1, 30), 0)
    scores = x @ weights.linear + np.maximum(x @ weights.hidden.T + weights.bias, 0) @ weights.output
    assert np.corrcoef(scores, truth)[0, 1] > 0.9 > 0.1 > abs(np.corrcoef(x @ PRIOR, truth)[0, 1])


def test_an_item_without_a_vector_does_not_shrink_its_session():
    vectors = np.array([[0, 1], [0, 0]], np.float32)
    assert session_vectors(vectors, np.array([1, 0, 1, 1]), np.array([0, 3, 4])).tolist() == [[0, 1], [0, 0]]
