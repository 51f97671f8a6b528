import time

import click

from stream_app.settings import KafkaSettings
from whoplays.files.settings import ReadSettings
from whoplays_tools.options import option, settings_options


@click.command("produce")
@click.argument("plays", nargs=-1, required=True)
@option(
    "--rate", type=click.FloatRange(0, min_open=True), help="Plays a second.  [default: as fast as Kafka takes them]"
)
@option(
    "--partitions", type=click.IntRange(1), default=4, help="Partitions of the plays topic, if it has to be created."
)
@settings_options(KafkaSettings, "kafka")
@settings_options(ReadSettings, "reading")
def command(
    plays: tuple[str, ...], rate: float | None, partitions: int, kafka: KafkaSettings, reading: ReadSettings
) -> None:
    """Send files of plays to Kafka, in time order and keyed by account."""
    from stream_app.producing import producing
    from whoplays.files.plays import read_plays

    found = read_plays(plays, reading)
    click.echo(found.report(), err=True)
    ordered = found.plays.sort("timestamp", maintain_order=True)
    with producing(kafka, partitions) as producer:
        if rate is None:
            producer.send_plays(ordered)
        else:
            start, size = time.monotonic(), max(1, int(rate / 100))
            for number, rows in enumerate(ordered.iter_slices(size)):
                time.sleep(max(0, start + number * size / rate - time.monotonic()))
                producer.send_plays(rows)
    click.echo(f"Sent {len(ordered):,} plays to {kafka.plays_topic}.", err=True)
