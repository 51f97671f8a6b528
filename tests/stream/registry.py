"""A stand-in for Confluent's schema registry, with the two requests of its API that a reader needs."""

import base64
import io
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro

PLAY = {
    "type": "record",
    "name": "Play",
    "fields": [
        {"name": "event_id", "type": ["null", "string"]},
        {"name": "account_id", "type": "string"},
        {"name": "item_id", "type": "string"},
        {"name": "timestamp", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "device_id", "type": ["null", "string"], "default": None},
    ],
}


def framed(number, body):
    return b"\0" + number.to_bytes(4) + body


def avro(number, schema, record):
    fastavro.schemaless_writer(body := io.BytesIO(), schema, record)
    return framed(number, body.getvalue())


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if server.down:
            status, body = 500, {"error_code": 50001, "message": "Error in the backend data store"}
        elif server.login and self.headers["Authorization"] != f"Basic {base64.b64encode(server.login).decode()}":
            status, body = 401, {"error_code": 401, "message": "Unauthorized"}
        elif self.path in server.pages:
            status, body = 200, server.pages[self.path]
        else:
            status, body = 404, {"error_code": 40403 if self.path.startswith("/schemas/ids/") else 404}
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def schema_registry(schemas, login=None):
    """Serves Avro schemas by id. Add others to `.pages`, by path; set `.down` for an outage."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.pages = {f"/schemas/ids/{number}": {"schema": json.dumps(each)} for number, each in schemas.items()}
        server.url, server.login, server.down = f"http://127.0.0.1:{server.server_port}", login, False
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
