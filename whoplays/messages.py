"""The messages that whoplays reads and writes. The JSON Schemas in schemas/ are generated from these types."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from whoplays.plays import MAX_ID_BYTES

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_BYTES)]
Moment = Annotated[datetime, Meta(tz=True)]
Split = Literal["first", "timeout", "distance", "handover"]
Probability = Annotated[float, Meta(ge=0, le=1, description="The probability that person_id is right.")]


class Play(Struct):
    """One play of an item on an account. A number given as an id is read as its text; other fields are ignored."""

    account_id: Id | float
    item_id: Id | float
    timestamp: Annotated[
        str | float, Meta(description="ISO 8601 (UTC unless it names a zone), or epoch seconds or milliseconds.")
    ]
    event_id: Annotated[
        str | float | None, Meta(description="Comes back on the assignment. Derived, repeatably, when absent.")
    ] = None
    device_id: Annotated[str | float | None, Meta(description="Each device of an account has its own session.")] = None


class Assignment(Struct):
    """Who made a play, and what to offer them. Keyed by account."""

    event_id: Id
    account_id: Id
    item_id: Id
    timestamp: Moment
    session_id: str
    split: Annotated[Split | None, Meta(description="On a session's first play, why the session began.")]
    person_id: Annotated[str | None, Meta(description="Stable within the account across retrains. Null for a guest.")]
    confidence: Probability
    people: Annotated[int, Meta(ge=0, description="How many people the account is believed to have.")]
    topic: Annotated[str | None, Meta(description="The name of the item's topic.")]
    recommendations: Annotated[
        list[str] | None, Meta(description="Item ids, best first. Null while the last list stands.")
    ]
    snapshot: Annotated[str, Meta(description="The version of the model that answered.")]


class Reject(Struct):
    """A message that is not a play."""

    reason: str
    topic: Annotated[str, Meta(description="The Kafka topic that the message is on.")]
    partition: int
    offset: int
    value: Annotated[
        str | None, Meta(description="The start of the message, with bytes that are not UTF-8 as \\xNN escapes.")
    ]


class SessionSummary(Struct):
    """A closed session, keyed by account. A later summary with the same `session_id` replaces an earlier one."""

    session_id: str
    account_id: Id
    device_id: Id | None
    start: Moment
    end: Moment
    plays: Annotated[int, Meta(ge=1)]
    split: Annotated[Split, Meta(description="Why the session began.")]
    person_id: Annotated[str | None, Meta(description="Who it was, judged at its end. Null for a guest.")]
    confidence: Probability
