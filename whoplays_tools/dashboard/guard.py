"""Decides who gets an answer, and what a browser may do with it."""

import hmac
import re
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from whoplays_tools.dashboard.settings import DashboardSettings, is_loopback

STATIC = Path(__file__).parent / "static"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_HOST = re.compile(r"(?:\[(?P<v6>[\da-f:.]+)\]|(?P<v4>\d+(?:\.\d+){3})|(?P<name>[\w.-]+))(?::\d+)?", re.ASCII)
_COOKIE = "whoplays"
_FOR_SIGN_IN = ("/static/base.css", "/static/icon.svg")


def guard(app: web.Application, settings: DashboardSettings) -> None:
    """Put the Host check, the token and the headers in front of every route."""
    names = {name.strip().lower() for name in [settings.host, *(settings.allow_hosts or "").split(",")]}
    token = settings.token

    def is_own_host(header: str) -> bool:
        # A hostile page can point a name of its own at this address, but it cannot pass for a bare address.
        if not (host := _HOST.fullmatch(header.lower())):
            return False
        name = host["v6"] or host["v4"] or host["name"]
        return name in names or is_loopback(name) or (token is not None and not host["name"])

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not is_own_host(request.headers.get("Host", "")):
            raise web.HTTPForbidden(text="The dashboard does not go by this host name. See --allow-hosts.")
        if token is None or request.path in _FOR_SIGN_IN:
            return await handler(request)
        proof = _proof(token)
        if request.path == "/":
            given = (await request.post() if request.method == "POST" else request.query).get("token")
            if isinstance(given, str) and hmac.compare_digest(_proof(given), proof):
                response = web.Response(status=303, headers={"Location": "./"})
                response.set_cookie(_COOKIE, proof, httponly=True, samesite="Lax")
                return response
        bearer = _proof(request.headers.get("Authorization", "").removeprefix("Bearer "))
        cookie = request.cookies.get(_COOKIE, "")
        if hmac.compare_digest(bearer, proof) or (cookie.isascii() and hmac.compare_digest(cookie, proof)):
            return await handler(request)
        page = (STATIC / "sign-in.html").read_text("utf-8")
        page = page.replace(" hidden>", ">") if request.method == "POST" else page
        return web.Response(status=401, text=page, content_type="text/html", headers={"WWW-Authenticate": "Bearer"})

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    app.middlewares.append(check)
    app.on_response_prepare.append(add_headers)


def _proof(token: str) -> str:
    """What the cookie holds, so that the browser does not keep the token itself."""
    return hmac.new(token.encode(errors="replace"), b"whoplays dashboard", "sha256").hexdigest()
