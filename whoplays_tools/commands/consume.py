import contextlib
from typing import Literal

import click

from stream_app.settings import KafkaSettings
from whoplays_tools.options import option, settings_options


@click.command("consume")
@option(
    "--show", type=click.Choice(["assignments", "sessions", "rejected"]), default="assignments", help="What to print."
)
@option("--start", type=click.Choice(["earliest", "latest"]), default="earliest", help="Where to begin.")
@option("--follow/--no-follow", default=True, help="Wait for more, or stop at the present end.")
@option("--count", type=click.IntRange(1), help="Stop after this many messages.")
@option("--idle", type=click.FloatRange(0), help="Stop after this many seconds without a message.")
@settings_options(KafkaSettings, "kafka")
def command(
    show: str,
    start: Literal["earliest", "latest"],
    follow: bool,
    count: int | None,
    idle: float | None,
    kafka: KafkaSettings,
) -> None:
    """Print the assignments on Kafka as JSON Lines. It joins no consumer group, so it disturbs no other reader."""
    from stream_app.reader import reading

    topic, wait = getattr(kafka, f"{show}_topic"), 20 if follow else 0  # a worker that is starting creates it
    with contextlib.suppress(KeyboardInterrupt), reading(kafka, topic, start, wait) as reader:
        for messages in reader.follow(idle) if follow else reader.to_end():
            values = list(filter(None, messages.values))[:count]
            click.echo(b"".join(value + b"\n" for value in values), nl=False)
            if count is not None and not (count := count - len(values)):
                break
