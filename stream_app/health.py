"""Serves /live, /ready and /metrics. Nothing here reveals an account."""

import errno
import json
import logging
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from stream_app.settings import WorkerSettings
from whoplays.errors import WhoplaysError

log = logging.getLogger(__name__)
_PORTS = range(8066, 8166)


class Health:
    """A worker is stalled when it has neither got work done nor heard from Kafka that there is none."""

    def __init__(self, settings: WorkerSettings) -> None:
        self.state, self.connected = "starting", False
        self._stalled_after, self._progressed_at = settings.stalled_after, time.time()
        self._answered_at = 0.0
        server = _listen(settings)
        server.health = self  # type: ignore[attr-defined]
        # Its own thread, so that it still answers when the event loop is stuck.
        threading.Thread(target=server.serve_forever, name="health", daemon=True).start()
        log.info("Health and metrics", extra={"url": f"http://{settings.http_host}:{server.server_port}"})

    def progressed(self, state: str) -> None:
        self.state, self._progressed_at = state, time.time()

    def answered(self, any_plays: bool, heard_at: float) -> None:
        """Kafka has all that a round wrote. It last answered a fetch at `heard_at`."""
        now = time.time()
        self._answered_at = now if any_plays else self._answered_at
        self._progressed_at = max(self._progressed_at, self._answered_at, heard_at)
        self.state = "serving" if now - self._answered_at < 5 else "idle"

    def report(self) -> dict[str, Any]:
        quiet = time.time() - self._progressed_at
        state = "stalled" if quiet > self._stalled_after else self.state
        ready = self.connected and state in ("serving", "idle", "standby")
        return {"state": state, "live": state != "stalled", "ready": ready, "seconds_since_progress": round(quiet, 1)}


class _Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            self._reply(200, CONTENT_TYPE_LATEST, generate_latest())
        elif path in ("/live", "/ready"):
            report = self.server.health.report()  # type: ignore[attr-defined]
            self._reply(200 if report[path[1:]] else 503, "application/json", json.dumps(report).encode())
        else:
            self._reply(404, "text/plain", b"There are /live, /ready and /metrics.\n")

    def _reply(self, status: int, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Probes would fill the log."""


def _listen(settings: WorkerSettings) -> ThreadingHTTPServer:
    ports = _PORTS if settings.http_port is None else [settings.http_port]
    for port in ports:
        try:
            return ThreadingHTTPServer((settings.http_host, port), _Handler)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or port == ports[-1]:
                raise WhoplaysError(
                    f"Cannot listen on {settings.http_host}:{port}: {error}. Choose another --http-port or --http-host."
                ) from error
    raise AssertionError("there is always a port to try")
