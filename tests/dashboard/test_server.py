import asyncio
import json
from contextlib import asynccontextmanager

import aiohttp
import pytest

from stream_hmm.errors import InputError
from stream_hmm.runtime.dashboard.guard import check_exposure
from stream_hmm.runtime.dashboard.server import serving
from stream_hmm.runtime.feedback_store import VerdictStore
from tests.dashboard import said
from tests.dashboard.said import configure, fed

TOKEN = "a-secret-of-enough-length"
VERDICT = {"thread_id": "a", "is_rumour": True}


@asynccontextmanager
async def client(folder, **settings):
    config = configure(folder, **settings)
    panel = await fed(config, said.flag("a", 0.9))
    async with serving([panel], config.dashboard) as url, aiohttp.ClientSession(url) as session:
        yield session


async def status(request):
    async with request as response:
        return response.status


def saved(folder):
    return [verdict[:2] for verdict in VerdictStore(folder / "verdicts.sqlite").since(0).values()]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "dashboard.example"])
def test_any_address_but_loopback_needs_a_token(tmp_path, host):
    with pytest.raises(InputError, match="needs a token"):
        check_exposure(configure(tmp_path, host=host).dashboard)
    check_exposure(configure(tmp_path, host=host, token=TOKEN).dashboard)


def test_a_short_token_is_refused_and_not_shown(tmp_path):
    with pytest.raises(InputError, match="16 or more") as refusal:
        configure(tmp_path, token="hunter2")
    assert "hunter2" not in str(refusal.value)


async def test_with_a_token_no_data_is_given_or_taken_without_it(tmp_path):
    async with client(tmp_path, token=TOKEN) as session:
        for headers in ({}, {"Authorization": "Bearer wröng"}, {"Authorization": TOKEN}):
            assert await status(session.get("/api/state", headers=headers)) == 401
            assert await status(session.post("/api/verdict", json=VERDICT, headers=headers)) == 401
        headers = {"Authorization": f"Bearer {TOKEN}", "Host": "dashboard.example"}
        assert await status(session.get("/api/state", headers=headers)) == 200
    assert not saved(tmp_path)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
    ],
)
async def test_requests_from_other_sites_are_refused(tmp_path, headers):
    async with client(tmp_path) as session:
        assert await status(session.get("/api/state", headers=headers)) == 403
        assert await status(session.post("/api/verdict", json=VERDICT, headers=headers)) == 403
    assert not saved(tmp_path)


async def test_a_link_opens_the_page_under_a_strict_policy(tmp_path):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document", "Host": "localhost:9000"}
    async with client(tmp_path) as session, session.get("/", headers=link) as response:
        assert (response.status, response.content_type) == (200, "text/html")
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]


async def test_a_verdict_is_on_disk_when_it_is_acknowledged(tmp_path):
    async with client(tmp_path) as session:
        assert await status(session.post("/api/verdict", json=VERDICT)) == 200
        assert saved(tmp_path) == [("a", True)]


async def test_a_verdict_that_is_bad_or_cannot_be_saved_is_not_acknowledged(tmp_path):
    async with client(tmp_path) as session:
        assert await status(session.post("/api/verdict", json={"thread_id": "a"})) == 400
        assert await status(session.post("/api/verdict", data=json.dumps(VERDICT))) == 415
        assert await status(session.post("/api/verdict", json="x" * 20_000)) == 413
        assert not saved(tmp_path)
        (tmp_path / "verdicts.sqlite").write_bytes(b"not a database" * 100)
        assert await status(session.post("/api/verdict", json=VERDICT)) == 503


async def test_a_taken_port_is_named(tmp_path):
    config = configure(tmp_path)
    async with serving([await fed(config)], config.dashboard) as url:
        port = int(url.rstrip("/").rpartition(":")[2])
        with pytest.raises(InputError, match=f"port {port}"):
            async with client(tmp_path, port=port):
                pass


async def test_a_browser_that_never_reads_holds_up_neither_outputs_nor_others(tmp_path):
    config = configure(tmp_path)
    panel = await fed(config, *(said.flag(str(i), 0.5, "long " * 50) for i in range(100)))
    async with serving([panel], config.dashboard) as url, aiohttp.ClientSession(url) as session:
        _, stuck = await asyncio.open_connection(*url[len("http://") : -1].split(":"))
        stuck.write(b"GET /api/state?view=queue HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500)
        await asyncio.sleep(0.3)
        await panel.take([json.dumps(said.flag("new", 0.9))])
        async with session.get("/api/state?view=queue") as response:
            assert (await response.json())["rows"][0]["id"] == "new"
        stuck.transport.abort()
