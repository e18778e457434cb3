"""Who may use the desk or the reader ranker, and from where."""

import base64
import binascii
import ipaddress
from collections.abc import Awaitable, Callable
from contextlib import suppress
from secrets import compare_digest
from typing import Literal
from urllib.parse import unquote, urlsplit

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from copytaster.errors import CopytasterError
from copytaster.settings import Settings

HEADERS = {
    "content-security-policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache, private",
}


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


class Gate:
    """It cannot be made for an address beyond loopback without authentication."""

    def __init__(self, settings: Settings, role: Literal["desk", "reader"]) -> None:
        self.host, self._password, self._header, proxies = (
            getattr(settings, f"{role}_{name}") for name in ("host", "password", "proxy_header", "proxies")
        )
        self._proxies = [ipaddress.ip_network(part) for part in proxies.split(",")]
        self._name = "the desk" if role == "desk" else "the ranker"
        if not (is_loopback(self.host) or self._password or self._header):
            own = f"COPYTASTER_{role.upper()}"
            remedy = f"set {own}_PASSWORD, or {own}_PROXY_HEADER behind a proxy that signs people in"
            raise CopytasterError(f"{self._name} will not listen on {self.host} without authentication: {remedy}")

    def guard(self, app: FastAPI) -> None:
        """Each request that it lets in has its sender's name in `request.state.name`."""

        @app.middleware("http")
        async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
            try:
                request.state.name = self._admit(request)
                response = await proceed(request)
            except HTTPException as refusal:
                response = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            response.headers.update(HEADERS)
            return response

    def _admit(self, request: Request) -> str:
        if request.method not in ("GET", "HEAD"):
            _require_own_site(request)
        if self._header:
            name = self._from_proxy(request)
        elif self._password:
            name = self._from_login(request)
        elif is_loopback(request.url.hostname):  # any other name is a site that has pointed itself at this machine
            name = unquote(request.cookies.get("editor", ""))
        else:
            raise HTTPException(403, f"Without a password, {self._name} answers only to localhost.")
        return " ".join(name.split())[:100] or "editor"

    def _from_proxy(self, request: Request) -> str:
        peer = ipaddress.ip_address(request.client.host) if request.client else None
        if not (peer and any(peer in network for network in self._proxies) and request.headers.get(self._header)):
            raise HTTPException(403, f"You can reach {self._name} only through its proxy.")
        return request.headers[self._header].encode("latin-1").decode(errors="replace")

    def _from_login(self, request: Request) -> str:
        with suppress(binascii.Error, ValueError):
            login = base64.b64decode(request.headers.get("authorization", "")[len("Basic ") :])
            name, _, given = login.partition(b":")
            if compare_digest(given, self._password.get_secret_value().encode()):
                return name.decode(errors="replace")
        challenge = {"www-authenticate": f'Basic realm="Your own name, and {self._name}\'s password", charset="UTF-8"'}
        raise HTTPException(401, f"Sign in with your own name and {self._name}'s password.", challenge)


def _require_own_site(request: Request) -> None:
    """Another site's form cannot send JSON, and its script gives itself away in these headers."""
    headers = request.headers
    site, origin = headers.get("sec-fetch-site"), headers.get("origin")
    own = site == "same-origin" if site else origin is None or urlsplit(origin).netloc == headers.get("host")
    if not own or headers.get("content-type", "").partition(";")[0] != "application/json":
        raise HTTPException(403, "A request must be application/json, and not come from another site's page.")
    if not (length := headers.get("content-length", "")).isdecimal() or int(length) > 2**20:
        raise HTTPException(413, "A request needs a length, of at most 1 MB.")
