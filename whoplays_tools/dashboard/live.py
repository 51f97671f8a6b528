"""What the live page shows: the latest plays, the accounts that are listening, and one that is followed."""

from itertools import compress, islice
from typing import Any

import numpy as np

from whoplays.messages import Assignment
from whoplays.models.erased import covers
from whoplays.texts import Texts
from whoplays_tools.dashboard.model import Model
from whoplays_tools.dashboard.stream import Stream

LATEST_PLAYS, ACCOUNTS, PLAYS_OF_EACH, FOLLOWED_PLAYS = 15, 8, 20, 60
_SEARCHED = 3000


def describe_live(stream: Stream, model: Model, followed: str | None) -> dict[str, Any]:
    def recent(account: str | None, most: int) -> list[Assignment]:
        """The newest first. A worker that restarts may repeat an assignment."""
        plays = list({(play.account_id, play.event_id): play for play in islice(stream.latest(account), most)}.values())
        erased_at = model.erased.at(Texts.of([play.account_id for play in plays]))
        return list(compress(plays, ~covers(erased_at, np.array([_milliseconds(play) for play in plays]))))

    latest = recent(None, _SEARCHED)
    by_account: dict[str, list[Assignment]] = {}
    for play in latest:
        by_account.setdefault(play.account_id, []).append(play)
    # The busiest, in a fixed order, change far less from one second to the next than the latest would.
    busiest = sorted(sorted(by_account, key=lambda account: (-len(by_account[account]), account))[:ACCOUNTS])
    own = recent(followed, FOLLOWED_PLAYS) if followed else []
    items = model.items([play.item_id for play in latest[:LATEST_PLAYS] + own])

    def described(plays: list[Assignment]) -> list[dict[str, Any]]:
        names = ("event_id", "account_id", "item_id", "person_id", "confidence", "people", "split", "session_id")
        return [
            {name: getattr(play, name) for name in names} | {"time": _milliseconds(play)} | items.get(play.item_id, {})
            for play in plays
        ]

    return {
        "plays": described(latest[:LATEST_PLAYS]),
        "accounts": [described(by_account[account][:PLAYS_OF_EACH][::-1]) for account in busiest],
        "followed": described(own[::-1]),
        "sampling": stream.is_sampling,
    }


def _milliseconds(play: Assignment) -> int:
    return round(1000 * play.timestamp.timestamp())
