"""Who may talk to the dashboard, and what its page may do."""

import hmac
import ipaddress
from collections.abc import Container
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from stream_hmm.config.dashboard import DashboardSettings
from stream_hmm.errors import InputError

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def check_exposure(settings: DashboardSettings) -> None:
    if settings.token is None and not _is_loopback(settings.host):
        raise InputError(
            f"other machines can reach {settings.host}, so the dashboard needs a token: "
            "set STREAM_HMM_DASHBOARD__TOKEN to a secret of 16 or more characters"
        )


def guard(settings: DashboardSettings, public: Container[str]) -> Middleware:
    """The `public` paths hold no data, and need no token.

    The token travels in a header and never in a cookie, so no other site can borrow it.
    """
    check_exposure(settings)
    expected = settings.token and f"Bearer {settings.token.get_secret_value()}".encode()

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site can point its own name at this machine, and then pass as our origin.
        if not expected and not _is_loopback(_host_name(request)):
            raise web.HTTPForbidden(text="open the dashboard as localhost, or give it a token")
        if _is_from_another_site(request):
            raise web.HTTPForbidden(text="requests from other sites are refused")
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if expected and request.path not in public and not hmac.compare_digest(given, expected):
            raise web.HTTPUnauthorized(text="wrong token", headers={"WWW-Authenticate": "Bearer"})
        return await handler(request)

    return check


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _is_from_another_site(request: web.Request) -> bool:
    headers = request.headers
    if headers.get("Origin") not in (None, f"http://{request.host}", f"https://{request.host}"):
        return True
    follows_a_link = request.path == "/" and headers.get("Sec-Fetch-Dest") == "document"
    return headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not follows_a_link


def _host_name(request: web.Request) -> str:
    try:
        return urlsplit(f"//{request.host}").hostname or ""
    except ValueError:
        return ""


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
