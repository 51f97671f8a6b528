"""Plant people in an account, and require them to be found."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from batch_trainer.people import Histories, background, find_people
from tests.people.planting import Visit, accuracy, plant, taking_turns, visit
from whoplays.ragged import starts_from


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def find(*accounts, catalog=True, known=None):
    histories, usual, truth = plant(*accounts, catalog=catalog)
    return find_people(histories, usual, 0, None if known is None else np.array(known, np.int32)), truth


@pytest.mark.parametrize("catalog", [True, False])
@pytest.mark.parametrize("visits", [15, 120])
@pytest.mark.parametrize("people", [1, 2, 3, 8])
def test_the_people_of_a_lone_account_are_found(rng, people, visits, catalog):
    found, truth = find(taking_turns(rng, range(people), visits), catalog=catalog)
    assert found.person.max() + 1 == len(found.certainty) == people
    assert accuracy(truth, found.person) > 0.98
    assert (found.shared[0] > 0.5) == (people > 1)
    assert found.certainty.min() > 0.7


def test_people_who_share_some_favourites_are_told_apart(rng):
    visits = taking_turns(rng, [1, 2], 60)
    visits = [one._replace(items=np.where(rng.random(10) < 0.15, one.items % 100, one.items)) for one in visits]
    found, truth = find(visits, *(taking_turns(rng, [other]) for other in range(3, 8)))
    assert accuracy(truth[:1200], found.person[:1200]) > 0.97


def test_a_taste_that_drifts_is_one_person(rng):
    found, _ = find([Visit(0, 3 * day + rng.integers(100, size=10)) for day in range(300)])
    assert found.person.max() == 0


def test_tastes_that_mix_within_sessions_are_one_person(rng):
    moods = [(rng.random(12) < rng.choice([0.25, 0.75])) for _ in range(150)]
    found, _ = find([Visit(0, 100 * mood + rng.integers(100, size=12)) for mood in moods])
    assert found.person.max() == 0


def test_a_handover_is_placed_at_the_play(rng):
    visits = [*taking_turns(rng, [0, 1]), visit(rng, 0, plays=13), visit(rng, 1, plays=14, takes_over=True)]
    found, truth = find(visits)
    assert accuracy(truth[-27:], found.person[-27:]) == 1


def test_a_guest_has_no_person_until_they_keep_coming(rng):
    others = [taking_turns(rng, [other]) for other in range(3, 8)]
    home = [*taking_turns(rng, [0, 1], 100), visit(rng, 2, plays=15)]
    found, truth = find(home, *others)
    assert np.array_equal(found.person == -1, truth == 2)

    later = [visit(rng, person) for person in [0, 1, 2] * 15]
    found, truth = find(home + later, *others)
    assert set(found.person[truth == 2]) == {2}


def test_labels_survive_more_history(rng):
    visits = taking_turns(rng, [0, 1, 2], 50)
    (before, _), (after, _) = find(visits[:110]), find(visits)
    assert accuracy(before.person, after.person[:1100]) > 0.98


def test_personal_phones_place_the_sessions_that_content_cannot(rng):
    """Every fourth visit is a single play that nobody has played before."""
    visits = taking_turns(rng, [0, 1], 60)
    visits[::4] = [Visit(one.person, np.array([1000 + 5 * at])) for at, one in enumerate(visits[::4])]

    def placed(circumstance):
        found, truth = find([one._replace(**circumstance(one.person)) for one in visits])
        vague = np.repeat([len(one.items) == 1 for one in visits], [len(one.items) for one in visits])
        return accuracy(truth[vague], found.person[vague]), found.confidence[vague].mean()

    assert min(placed(lambda person: {"device": f"phone-{person}"})) > 0.8
    assert min(placed(lambda person: {"hour": 7 + 12 * person})) > 0.8
    assert max(placed(lambda _: {"device": rng.choice(["tv", "speaker"]), "hour": rng.integers(23)})) < 0.75


def test_one_person_with_two_devices_is_one_person(rng):
    places = [{"device": "phone", "hour": 8}, {"device": "laptop", "hour": 20}]
    found, _ = find([visit(rng, 0, **places[rng.integers(2)]) for _ in range(100)])
    assert found.person.max() == 0 and found.shared[0] < 0.5


def test_too_little_history_gets_no_verdict(rng):
    found, _ = find(taking_turns(rng, [0, 1], 3), [visit(rng, 0, plays=300)])
    assert np.isnan(found.shared).all() and not found.person.any() and len(found.certainty) == 2


def test_a_known_count_is_kept_to(rng):
    homes = [taking_turns(rng, [0, 1, 2]) for _ in range(4)]
    found, truth = find(*homes, known=[1, 2, 3, 4])
    assert [len(set(part) - {-1}) for part in np.split(found.person, 4)] == [1, 2, 3, 4]
    assert accuracy(truth[1800:2700], found.person[1800:2700]) > 0.98
    assert found.shared.tolist() == [0, 1, 1, 1]


def test_identical_sessions_are_one_person():
    found, _ = find([Visit(0, np.arange(10))] * 300, [Visit(0, np.zeros(10, int))] * 50)
    assert not found.person.any() and (found.shared < 0.5).all()


def test_an_accounts_result_does_not_depend_on_its_chunk(rng):
    histories, usual, _ = plant(taking_turns(rng, [0, 1]), taking_turns(rng, [1, 2, 3], 60))
    together, start = find_people(histories, usual, 7), histories.account_starts[1]
    alone = find_people(Histories(histories.account_starts[1:] - start, *(c[start:] for c in histories[1:])), usual, 7)
    for whole, part in zip(together, alone):
        assert np.array_equal(whole[-len(part) :], part)


@given(st.integers(0, 10**6), st.integers(1, 150), st.sampled_from([1, 3, 5000]), st.integers(0, 5), st.booleans())
def test_any_history_gets_a_well_formed_answer(seed, sessions, items, known, blank):
    rng = np.random.default_rng(seed)
    session = np.repeat(np.arange(sessions, dtype=np.int32), rng.integers(1, rng.integers(2, 25), sessions))
    item, device = (
        rng.integers(items, size=len(session), dtype=np.int32),
        session % rng.integers(1, 200, dtype=np.int32),
    )
    starts, time = starts_from(np.array([len(item)])), np.arange(len(item)) * 60_000
    histories = Histories(starts, item, item // 2, time, session, device)
    vectors = np.eye(8, dtype=np.float32)[rng.integers(8, size=items)] * np.float32(not blank)
    found = find_people(histories, background(histories, vectors), 0, np.array([known]))
    assert set(found.person) - {-1} == set(range(len(found.certainty)))
    for chances in (found.confidence, found.certainty, found.shared[~np.isnan(found.shared)]):
        assert ((chances >= 0) & (chances <= 1)).all()
