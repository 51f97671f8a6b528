"""Each person's recommendations as their last session left them, with a short reason for each item."""

import numpy as np
import polars as pl

from whoplays.engine import Engine, candidates
from whoplays.engine.batch import REQUEST
from whoplays.engine.memory import Pool
from whoplays.engine.state import MAX_RECENT
from whoplays.reports import AccountReport, describe_items

# The first whose features an item has is given. {last} is the last item played, and {group} its group.
REASONS = (
    ("They have played it after {last}", (candidates.NEXT, candidates.SOON)),
    ("In their last session", (candidates.IN_SESSION,)),
    ("Often played after {last}", (candidates.ALL_SOON,)),
    ("More from {group}", (candidates.SAME_GROUP,)),
    ("One of their favourites", (candidates.PLAYS,)),
    ("Similar to {last}", (candidates.NEAR,)),
    ("Follows their last session", (candidates.EARLIER, candidates.ALL_EARLIER)),
    ("Fits their taste", (candidates.LISTED,)),
)
OTHERWISE = "Popular"


def recommendations(engine: Engine, report: AccountReport) -> pl.DataFrame:
    """`person_id`, `item_id`, `title`, `group` and `reason`, best first for each person."""
    snapshot, people = engine.snapshot, report.people["person_id"]
    item = snapshot.past.item[snapshot.accounts.play_starts[report.row] :]
    sessions = report.plays.with_row_index().filter(pl.col("session") == pl.col("session").max().over("person_id"))
    requests = np.zeros(len(people), REQUEST)
    requests["account"], requests["person"], requests["belief"] = report.row, np.arange(len(people)), 1
    for request, person_id in zip(requests, people):
        played = item[sessions.filter(person_id=person_id)["index"].to_numpy()][::-1][:MAX_RECENT]
        request["items"][0] = -1
        request["items"][: len(played)], request["length"] = played, max(len(played), 1)

    lists, tables = engine.recommend(requests, Pool.of(0).columns, traced=True), []
    for number, person_id in enumerate(people):
        last, title, group = describe_items(snapshot, np.maximum(requests["items"][number, :1], 0)).row(0)
        offered = lists.items[number][lists.items[number] >= 0]
        features = lists.features[number][:, (lists.candidates[number] == offered[:, None]).argmax(1)]
        texts = [text.format(last=title or last, group=group or title or last) for text, _ in REASONS]
        reason = np.select([features[list(rows)].any(axis=0) for _, rows in REASONS], texts, OTHERWISE)
        table = describe_items(snapshot, offered).with_columns(reason=pl.Series(reason, dtype=pl.String))
        tables.append(table.select(pl.lit(person_id).alias("person_id"), pl.all()))
    return pl.concat(tables)
