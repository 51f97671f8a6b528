"""Who is playing a session: a forward filter over the account's people and a guest, or the paper's nearest exemplar.

The filter has two layers. STAYED is the chance that a person has played the whole session; CHANGED, that they
took it over from someone else. Correcting a poor first guess moves belief within STAYED and splits nothing.
"""

import numpy as np

from whoplays.compiled import Array, inner
from whoplays.engine.home import Home
from whoplays.engine.state import CHANGED, STAYED
from whoplays.snapshot.parts import People
from whoplays.vectors import squared_distance

GUEST_SHARE = 0.02  # of sessions, before any evidence
NEW_DEVICE_GUESTS = 5.0  # how much likelier a guest is on a device that the account does not usually use
HANDOVER_RATE = 0.03  # for each play of a session that has run for SETTLED plays; before that, far less
FORGETTING = 0.03  # of the belief in a handover, at each play, or it would add up between people who are alike
SETTLED = 8
SURE_OF_HANDOVER = 0.5
FLOOR = 1e-9  # no one is ever ruled out, so that belief can come back


@inner
def fill_priors(people: People, home: Home, device: int, time: int, priors: Array) -> None:
    """The chance of each person, and last of a guest, to pick up this device at this hour."""
    total, guests = np.float32(0), np.float32(GUEST_SHARE)
    for person in range(home.people):
        at = home.first_person + person
        ratio, usual = people.rows[at]["new_device"], False
        for column in range(people.devices.shape[1]):
            if people.devices[at, column] == device:
                ratio, usual = people.device_ratios[at, column], True
        if device == 0:
            ratio = np.float32(1)
        elif not usual and people.devices[at, 0] != 0:
            guests = np.float32(GUEST_SHARE * NEW_DEVICE_GUESTS)
        priors[person] = people.rows[at]["lately"] * ratio * people.hour_ratios[at, time // 3_600_000 % 24]
        total += priors[person]
    for person in range(home.people):
        priors[person] *= (1 - guests) / total
    priors[home.people] = guests


@inner
def start_belief(belief: Array, priors: Array, people: int, person: int, confidence: float) -> None:
    """The priors, moved by `confidence` towards `person` when a session is taken up again."""
    for other in range(belief.shape[1]):
        belief[STAYED, other], belief[CHANGED, other] = (1 - confidence) * priors[other] if other <= people else 0, 0
    belief[STAYED, person] += confidence


@inner
def update(belief: Array, scores: Array, priors: Array, people: int, plays: int) -> tuple[int, float]:
    """Let the device change hands, then weigh in the play's scores (see `evidence.weigh`).

    Returns the likeliest person (`people` for the guest) and the belief that there has been a handover.
    """
    rate = np.float32(0 if plays == 0 else HANDOVER_RATE if plays >= SETTLED else HANDOVER_RATE / 20)
    everyone, top = np.float32(0), scores[0]
    for person in range(people + 1):
        belief[STAYED, person] += np.float32(FORGETTING) * belief[CHANGED, person]
        belief[CHANGED, person] *= np.float32(1 - FORGETTING)
        everyone += belief[STAYED, person]
        top = max(top, scores[min(person, people - 1)])
    before, total = np.float32(0), np.float32(0)
    for person in range(people + 1):
        belief[CHANGED, person] += rate * priors[person] * max(everyone - belief[STAYED, person], np.float32(0))
        belief[STAYED, person] = max(belief[STAYED, person], np.float32(FLOOR))
        if person < people:
            likelihood = np.exp(max(scores[person] - top, np.float32(-20)))
        else:
            likelihood = total / before * np.exp(min(scores[person], np.float32(20)))
        before += belief[STAYED, person] + belief[CHANGED, person]
        belief[STAYED, person] *= likelihood
        belief[CHANGED, person] *= likelihood
        total += belief[STAYED, person] + belief[CHANGED, person]
    leader, changed = 0, np.float32(0)
    for person in range(people + 1):
        belief[STAYED, person] /= total
        belief[CHANGED, person] /= total
        changed += belief[CHANGED, person]
        if belief[STAYED, person] + belief[CHANGED, person] > belief[STAYED, leader] + belief[CHANGED, leader]:
            leader = person
    return leader, changed  # type: ignore[return-value]


@inner
def hand_over(old: Array, new: Array) -> None:
    """The next session's belief: whoever is playing now is its first person."""
    for person in range(old.shape[1]):
        new[STAYED, person], new[CHANGED, person] = old[STAYED, person] + old[CHANGED, person], 0


@inner
def calibrated(curve: Array, belief: float) -> float:
    place = min(belief, 0.999999) * (len(curve) - 1)
    below = int(place)
    return curve[below] + (place - below) * (curve[below + 1] - curve[below])


@inner
def nearest_person(exemplar_starts: Array, exemplars: Array, first: int, people: int, vector: Array) -> int:
    """SHE-UI's rule: the owner of the exemplar nearest to the session vector."""
    best, least = 0, np.inf
    for person in range(people):
        for exemplar in range(exemplar_starts[first + person], exemplar_starts[first + person + 1]):
            distance = squared_distance(vector, exemplars[exemplar])
            if distance < least:
                best, least = person, distance
    return best
