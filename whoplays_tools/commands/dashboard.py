import contextlib
import signal
import threading

import click

from stream_app.settings import KafkaSettings
from whoplays_tools.dashboard.settings import DashboardSettings
from whoplays_tools.options import option, settings_options


@click.command("dashboard")
@option("--model", required=True, metavar="DIR", help="The folder that `train` writes, local or s3://.")
@settings_options(DashboardSettings, "settings")
@settings_options(KafkaSettings, "kafka")
def command(model: str, settings: DashboardSettings, kafka: KafkaSettings) -> None:
    """Serve a web page of the accounts, their people and, with --broker, the live stream."""
    from whoplays_tools.dashboard.server import dashboard

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), dashboard(model, kafka, settings) as url:
        click.echo(f"The dashboard is at {url}")
        click.echo("It will ask for the token. " * bool(settings.token) + "Press Ctrl+C to stop it.")
        threading.Event().wait()
