"""The web server: the page's files, one document of state, and verdicts."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from aiohttp import web

from stream_hmm.config.dashboard import DashboardSettings
from stream_hmm.errors import InputError
from stream_hmm.runtime.dashboard.guard import add_headers, guard
from stream_hmm.runtime.dashboard.panel import Panel
from stream_hmm.runtime.feedback_input import read_verdict

_STATIC = Path(__file__).with_name("static")
# Some systems' own tables call JavaScript plain text, which a browser then refuses to run.
_CONTENT_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_MOST_BODY_BYTES = 16_384
_PANELS = web.AppKey("panels", Mapping[str, Panel])


@asynccontextmanager
async def serving(panels: Sequence[Panel], settings: DashboardSettings) -> AsyncIterator[str]:
    """Serve the panels and keep them current; yield the page's address, without the token."""
    runner = web.AppRunner(_application(panels, settings), access_log=None, shutdown_timeout=1)
    await runner.setup()
    upkeep = [asyncio.create_task(panel.keep_current()) for panel in panels]
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except OSError as error:
            raise InputError(
                f"cannot listen on {settings.host}, port {settings.port} ({error.strerror}): "
                "choose another --host or --port"
            ) from error
        host = f"[{settings.host}]" if ":" in settings.host else quote(settings.host)
        yield f"http://{host}:{runner.addresses[0][1]}/"
    finally:
        for task in upkeep:
            task.cancel()
        await runner.cleanup()


def _application(panels: Sequence[Panel], settings: DashboardSettings) -> web.Application:
    files = {
        "/" + path.name.removesuffix("index.html"): _file(path)
        for path in _STATIC.iterdir()
        if path.suffix in _CONTENT_TYPES
    }
    app = web.Application(middlewares=[guard(settings, files)], client_max_size=_MOST_BODY_BYTES)
    app[_PANELS] = {panel.config.name: panel for panel in panels}
    app.on_response_prepare.append(add_headers)
    app.router.add_get("/api/state", _state)
    app.router.add_post("/api/verdict", _verdict)
    app.router.add_routes(web.get(address, send) for address, send in files.items())
    return app


def _file(path: Path) -> Callable[[web.Request], Awaitable[web.Response]]:
    body, content_type = path.read_bytes(), _CONTENT_TYPES[path.suffix]

    async def send(request: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8")

    return send


async def _state(request: web.Request) -> web.Response:
    panel, query = _panel(request), request.query
    monitors = [
        {"name": name, "kind": other.config.monitor} for name, other in request.app[_PANELS].items()
    ]
    shown = panel.show(query.get("view", ""), query.get("find", ""), query.get("open", ""))
    return _json({"monitors": monitors, "name": panel.config.name, **shown})


async def _verdict(request: web.Request) -> web.Response:
    review = _panel(request).review
    if review is None:
        raise web.HTTPNotFound(text="only a rumour monitor takes verdicts")
    if request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="send a verdict as application/json")
    try:
        verdict = read_verdict(await request.read())
    except InputError as error:
        raise web.HTTPBadRequest(text=str(error)) from error
    try:
        await review.judge(verdict)
    except InputError as error:
        raise web.HTTPServiceUnavailable(text=str(error)) from error
    return _json({"saved": True})


def _panel(request: web.Request) -> Panel:
    panels = request.app[_PANELS]
    name = request.query.get("monitor") or next(iter(panels))
    if name not in panels:
        raise web.HTTPNotFound(text="no such monitor")
    return panels[name]


def _json(document: Any) -> web.Response:
    return web.Response(body=msgspec.json.encode(document), content_type="application/json")
