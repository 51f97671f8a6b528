import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

from whoplays_tools.evaluation.households import scores
from whoplays_tools.evaluation.households.homes import Homes
from whoplays_tools.evaluation.households.live import live_scores
from whoplays_tools.evaluation.results import Figure


def test_f_scores_are_scikit_learns_once_people_are_paired():
    rng = np.random.default_rng(0)
    true = rng.choice(3, 300, p=[0.6, 0.3, 0.1])
    found = np.where(rng.random(300) < 0.8, true, rng.integers(3, size=300))
    rows = pl.DataFrame({"person": true.astype(str), "person_id": np.array(["c", "a", "b"])[found]})
    rows = rows.with_columns(account_id=pl.lit("home"), size=3)
    scored = scores.session_scores(rows, rows.with_columns(person_id=pl.lit("c")))
    assert scored["past_macro_f"] == pytest.approx(f1_score(true, found, average="macro"))
    assert scored["past_micro_f"] == pytest.approx(f1_score(true, found, average="micro"))
    assert scored["new_macro_f"] == pytest.approx(f1_score(true, 0 * true, average="macro"))
    assert scored["new_nmi"] == 0


def test_list_scores_of_a_worked_example():
    asked = pl.DataFrame({"recommendations": [["x", "a", "y", "b"], ["x"], None], "rest": [["a", "b", "c", "a"]] * 3})
    scored = scores.list_scores(asked)
    assert scored["mrr"] == pytest.approx(1 / 2 / 3)
    assert scored["map"] == pytest.approx((1 / 2 + 2 / 4) / 3 / 3)
    assert (scored["precision_at_1"], scored["precision_at_5"]) == (0, pytest.approx(2 / 5 / 3))


def test_live_scores_of_a_worked_example():
    visits = [("one", "a" * 10), ("two", "b" * 10), ("one", "aaaaaaaaan"), ("two", "b" * 10)]
    rows = [
        {"person": person, "item_id": item, "visit": visit, "live": visit > 1, "handover": visit == 3}
        for visit, (person, items) in enumerate(visits)
        for item in items
    ]
    homes = Homes.of(pl.DataFrame(rows).with_columns(account_id=pl.lit("home"), second=pl.row_index()))
    live = homes.live.with_columns(
        person_id=pl.Series(["one"] * 13 + ["two"] * 7),
        session_id=pl.Series(["s"] * 2 + ["false"] * 11 + ["late"] * 7),
        confidence=1.0,
        recommendations=pl.Series([["b", "a", "n"]] + [None] * 19),
    )
    # Another account comes first, whose one play must not lend its list to this one.
    other = live.head(1).with_columns(
        account_id=pl.lit("other"),
        visit=pl.lit(9, pl.Int64),
        length=pl.col("nth"),
        size=pl.col("size") - 1,
        confidence=0.0,
        recommendations=["z"],
    )
    scored = live_scores(homes.past.with_columns(person_id="person"), pl.concat([other, live], how="vertical_relaxed"))
    expected = {
        "past_nmi": 1,
        "count_mae": 0,
        "accuracy_all_plays": 17 / 20,
        "calibration_error": 3 / 21,
        "handover_recall": 1,
        "handover_precision": 1 / 2,
        "mrr_at_20": 1 / 2,
        "discovery_mrr_at_20": 1 / 3,
        "housemates_items": 1 / 3,
    }
    assert {name: scored[name] for name in expected} == pytest.approx(expected)


def test_an_interval_is_students():
    assert Figure.of([1, 2, 3]) == pytest.approx((2, 4.3027 / 3**0.5), abs=1e-3)
