"""`whoplays demo`: the whole job on this machine, with nothing to set up."""

import click

from whoplays.files.settings import ReadSettings
from whoplays_tools.options import option, settings_options


@click.command("demo")
@option("--for", "seconds", type=click.FloatRange(0, min_open=True), help="Stream for this many seconds, then end.")
@option("--history", help="Use these plays, such as a Spotify export, and not invented ones.")
@option("--catalog", help="A table of the history's items.")
@option("--rate", type=click.FloatRange(0.1, 5000), default=8.0, help="Plays a second.")
@settings_options(ReadSettings, "reading")
def command(
    seconds: float | None, history: str | None, catalog: str | None, rate: float, reading: ReadSettings
) -> None:
    """Train, start a broker, a worker and the dashboard, and show who is listening."""
    import contextlib
    import signal

    from whoplays_tools.demo import run

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        run(history, catalog, reading, seconds, rate)
