"""One account's part of a snapshot."""

from typing import NamedTuple

from whoplays.compiled import Array, inner
from whoplays.snapshot.parts import GUEST, Accounts


class Home(NamedTuple):
    """Where an account's rows are in the snapshot."""

    first_person: int
    people: int
    first_tally: int
    end_tally: int
    plays: int


@inner
def home_of(accounts: Accounts, account: int) -> Home:
    if account < 0:
        return Home(0, 0, 0, 0, 0)
    first, plays = accounts.people_starts[account], accounts.play_starts[account + 1] - accounts.play_starts[account]
    people = accounts.people_starts[account + 1] - first
    return Home(first, people, accounts.tally_starts[account], accounts.tally_starts[account + 1], plays)


@inner
def id_of(people: Array, home: Home, person: int) -> int:
    return GUEST if person == GUEST else people[home.first_person + person]["id"]


@inner
def number_of(people: Array, home: Home, person_id: int) -> int:
    """The person's number in the account, or GUEST."""
    for person in range(home.people):
        if people[home.first_person + person]["id"] == person_id:
            return person
    return GUEST
