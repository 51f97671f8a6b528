"""The dashboard's addresses. Work that takes time runs on a thread, so that one visitor never holds up another."""

import asyncio
import io
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from whoplays.files.tables import write_csv
from whoplays_tools.dashboard.guard import STATIC
from whoplays_tools.dashboard.live import describe_live
from whoplays_tools.dashboard.model import Follower
from whoplays_tools.dashboard.stream import Stream

PAGE = 15
Query = Mapping[str, str]
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def routes(follower: Follower, stream: Stream | None) -> list[web.RouteDef]:
    def status(query: Query) -> Any:
        model = follower.model
        health = stream.health() if stream else None
        return {"revision": model.revision, "model": model.summary(), "problem": follower.problem, "stream": health}

    def accounts(query: Query) -> Any:
        model = follower.model
        table = model.accounts(query.get("q", ""), query.get("people", ""))
        start = query.get("start", "")[:12]
        first = min(int(start) if start.isdecimal() else 0, max(len(table) - 1, 0) // PAGE * PAGE)
        rows = [row | {"persons": model.persons(row["account_id"])} for row in table.slice(first, PAGE).to_dicts()]
        return {"total": len(table), "start": first, "size": PAGE, "rows": rows}

    async def export(request: web.Request) -> web.Response:
        def table(file: io.BytesIO) -> bytes:
            write_csv(follower.model.accounts(request.query.get("q", ""), request.query.get("people", "")), file)
            return file.getvalue()

        body = await asyncio.to_thread(table, io.BytesIO())
        headers = {"Content-Disposition": 'attachment; filename="accounts.csv"'}
        return web.Response(body=body, content_type="text/csv", charset="utf-8", headers=headers)

    answers: dict[str, Callable[[Query], Any]] = {
        "status": status,
        "accounts": accounts,
        "account": lambda query: follower.model.account(query.get("id", "")),
        "map": lambda query: follower.model.map(query.get("id", "")),
        "live": lambda query: describe_live(stream, follower.model, query.get("account")) if stream else None,
    }
    return [
        web.get("/", _file("index.html")),
        web.get("/api/accounts.csv", export),
        *(web.get(f"/api/{name}", _json(answer)) for name, answer in answers.items()),
        *(web.get(f"/static/{path.name}", _file(path.name)) for path in STATIC.iterdir() if path.suffix in _TYPES),
    ]


def _json(answer: Callable[[Query], Any]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        if (found := await asyncio.to_thread(answer, request.query)) is None:
            raise web.HTTPNotFound
        return web.Response(body=msgspec.json.encode(found), content_type="application/json")

    return handle


def _file(name: str) -> Handler:
    async def handle(request: web.Request) -> web.FileResponse:
        # Named here, because the system's own table of types is sometimes wrong about scripts.
        return web.FileResponse(path := STATIC / name, headers={"Content-Type": _TYPES[path.suffix]})

    return handle
