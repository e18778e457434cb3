"""Who may use the desk, and from where."""

import base64
import binascii
import ipaddress
from contextlib import suppress
from secrets import compare_digest
from urllib.parse import unquote, urlsplit

from fastapi import HTTPException, Request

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


def require_safe_address(settings: Settings) -> None:
    if not (is_loopback(settings.desk_host) or settings.desk_password or settings.desk_proxy_header):
        remedy = "set COPYTASTER_DESK_PASSWORD, or COPYTASTER_DESK_PROXY_HEADER behind a proxy that signs editors in"
        raise CopytasterError(f"the desk will not listen on {settings.desk_host} without authentication: {remedy}")


def admit(request: Request, settings: Settings) -> str:
    """Returns the editor's name."""
    if request.method not in ("GET", "HEAD"):
        _require_own_page(request)
    if settings.desk_proxy_header:
        name = _from_proxy(request, settings, settings.desk_proxy_header)
    elif settings.desk_password:
        name = _from_login(request, settings.desk_password.get_secret_value())
    elif is_loopback(request.url.hostname):  # any other name is a site that has pointed itself at this machine
        name = unquote(request.cookies.get("editor", ""))
    else:
        raise HTTPException(403, "Without a password, the desk answers only to localhost.")
    return " ".join(name.split())[:100] or "editor"


def _require_own_page(request: Request) -> None:
    """Another site's form cannot send JSON, and its script gives itself away in these headers."""
    headers = request.headers
    site, origin = headers.get("sec-fetch-site"), headers.get("origin")
    own = site == "same-origin" if site else origin is None or urlsplit(origin).netloc == headers.get("host")
    if not own or headers.get("content-type", "").partition(";")[0] != "application/json":
        raise HTTPException(403, "Decisions are taken only from the desk's own page.")
    if not (length := headers.get("content-length", "")).isdecimal() or int(length) > 2**20:
        raise HTTPException(413, "A request needs a length, of at most 1 MB.")


def _from_proxy(request: Request, settings: Settings, header: str) -> str:
    peer = ipaddress.ip_address(request.client.host) if request.client else None
    if not (peer and any(peer in network for network in settings.proxies()) and request.headers.get(header)):
        raise HTTPException(403, "The desk is reached only through its proxy.")
    return request.headers[header].encode("latin-1").decode(errors="replace")


def _from_login(request: Request, password: str) -> str:
    with suppress(binascii.Error, ValueError):
        name, _, given = base64.b64decode(request.headers.get("authorization", "")[len("Basic ") :]).partition(b":")
        if compare_digest(given, password.encode()):
            return name.decode(errors="replace")
    challenge = {"www-authenticate": 'Basic realm="Your own name, and the desk\'s password", charset="UTF-8"'}
    raise HTTPException(401, "Sign in with your own name and the desk's password.", challenge)
