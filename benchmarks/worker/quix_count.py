"""The rival: Quix Streams keeps a count for each account and writes one message for each play. Defaults throughout.

Run by an interpreter that has quixstreams: quix_count.py BROKER GROUP PLAYS_TOPIC OUTPUT_TOPIC
"""

import sys

from quixstreams import Application, State


def tally(play: dict, state: State) -> dict:
    state.set("plays", total := state.get("plays", 0) + 1)
    return {"event_id": play["event_id"], "plays": total}


if __name__ == "__main__":
    broker, group, source, sink = sys.argv[1:]
    quix = Application(broker_address=broker, consumer_group=group, auto_offset_reset="earliest", loglevel="WARNING")
    frame = quix.dataframe(quix.topic(source))
    frame.apply(tally, stateful=True).to_topic(quix.topic(sink))
    quix.run()
