"""Serves the dashboard in the background."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from aiohttp import web

from stream_app.settings import KafkaSettings
from whoplays.errors import WhoplaysError
from whoplays.models import ModelFolder
from whoplays_tools.dashboard.guard import guard
from whoplays_tools.dashboard.model import Follower
from whoplays_tools.dashboard.routes import routes
from whoplays_tools.dashboard.settings import DashboardSettings
from whoplays_tools.dashboard.stream import Stream


@contextmanager
def dashboard(
    model: str | Path, kafka: KafkaSettings | None = None, settings: DashboardSettings | None = None
) -> Iterator[str]:
    """Serve the pages over the model folder and, if `kafka` names a broker, its stream. Gives their URL."""
    settings = settings or DashboardSettings()
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(settings))
        follower = Follower(ModelFolder(model))
        stream = Stream(kafka) if kafka and kafka.broker and kafka.servers else None
        app = web.Application()
        guard(app, settings)
        app.add_routes(routes(follower, stream))

        stop = threading.Event()
        server = threading.Thread(target=asyncio.run, args=[_serve(app, listener, stop)], daemon=True)
        watchers = [follower.follow, stream.watch] if stream else [follower.follow]
        for thread in [server, *(threading.Thread(target=watch, args=[stop], daemon=True) for watch in watchers)]:
            thread.start()
            stack.callback(thread.join, 3)  # a watcher may be waiting for a broker that is gone
        stack.callback(stop.set)
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
        yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"


def _listen(settings: DashboardSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise WhoplaysError(
            f"Cannot listen on {settings.host}, port {settings.port}: {str(error.strerror).partition(' (')[0]}. "
            "Choose another --port or --host."
        ) from error


async def _serve(app: web.Application, listener: socket.socket, stop: threading.Event) -> None:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)  # a log would hold account ids and the token
    await runner.setup()
    await web.SockSite(runner, listener).start()
    while not stop.is_set():
        await asyncio.sleep(0.1)
    await runner.cleanup()
