import asyncio
import json
import threading
from concurrent.futures import Future
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from stream_hmm.runtime.dashboard.server import serving
from stream_hmm.runtime.feedback_store import VerdictStore
from tests.dashboard import said
from tests.dashboard.said import configure, fed

pytestmark = pytest.mark.browser
expect.set_options(timeout=20_000)

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>bold</b> &amp;"
THREADS = [
    said.flag("low", 0.55, "The bridge is closed"),
    said.flag("high", 0.93, "A shark is on the motorway"),
    said.veracity("high"),
    said.thread_closed("quiet"),
]
SESSIONS = [
    *(said.estimate("calm", n, eta_s=80.0) for n in (1, 2)),
    *(said.estimate("stuck", n) for n in (1, 2, 3)),
    said.struggling("stuck", 3),
]


class Site:
    """A dashboard on a thread of its own."""

    def __init__(self, folder, threads, **settings):
        self._ready = Future()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(folder, threads, settings)), daemon=True
        )
        self._thread.start()
        self.url = self._ready.result(60)

    async def _serve(self, folder, threads, settings):
        config = configure(folder, **settings)
        self._rumours = await fed(config, *threads)
        panels = [self._rumours, await fed(configure(folder, "search"), *SESSIONS)]
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        async with serving(panels, config.dashboard) as url:
            self._ready.set_result(url)
            await self._stop.wait()

    def say(self, *outputs):
        taken = self._rumours.take([json.dumps(output) for output in outputs])
        asyncio.run_coroutine_threadsafe(taken, self._loop).result()

    def close(self):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and fails the test on a script error or a request to any other place."""
    faults = []

    with ExitStack() as stack:

        def open_page(threads=THREADS, width=1280, **settings):
            site = Site(tmp_path, threads, **settings)
            stack.callback(site.close)
            page = stack.enter_context(browser.new_page(viewport={"width": width, "height": 800}))
            page.on("pageerror", faults.append)
            page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
            page.on("request", lambda r: r.url.startswith(site.url) or faults.append(r.url))
            page.goto(site.url)
            return page, site

        yield open_page
    assert not faults


def tile(page, label):
    return page.locator(".tile", has_text=label).locator("strong")


def test_a_moderator_reads_a_flag_and_judges_the_queue_and_the_audit(visit, tmp_path):
    page, _ = visit()
    expect(page.locator(".row strong")).to_have_text(["93%", "55%"])
    page.locator(".row").first.click()
    expect(page.locator("#detail h2")).to_have_text("A shark is on the motorway")
    expect(page.locator(".posts .stance")).to_have_text(list(said.STANCES))
    expect(page.locator("#detail")).to_contain_text("First post's words+1.25")
    expect(page.locator("#detail")).to_contain_text("false70%")
    expect(page.locator(".chart circle")).to_have_count(6)

    page.get_by_label("Veracity").select_option("false")
    page.get_by_role("button", name="Rumour", exact=True).click()
    expect(page.locator("#detail h2")).to_have_text("The bridge is closed")
    page.keyboard.press("n")
    expect(tile(page, "Precision")).to_have_text("50%")
    expect(tile(page, "Recall")).to_have_text("–")  # noqa: RUF001

    page.get_by_role("button", name="Audit 1").click()
    page.locator(".row", has_text="Chatter").click()
    expect(page.locator("#detail h2")).to_have_text("Chatter")
    expect(page.locator("#detail")).not_to_contain_text("%")
    page.keyboard.press("r")
    expect(tile(page, "Recall")).to_have_text("50%")
    assert [v[:3] for v in VerdictStore(tmp_path / "verdicts.sqlite").since(0).values()] == [
        ("high", True, "false"),
        ("low", False, None),
        ("quiet", True, None),
    ]


def test_new_outputs_appear_and_users_text_stays_text(visit):
    page, site = visit(threads=[])
    expect(page.locator("#list-note")).to_have_text("No flagged thread is waiting.")
    site.say(said.flag(MARKUP, 0.9, MARKUP), said.drift())
    page.locator(".row").click()
    expect(page.locator("#detail :is(h2, bdi)")).to_have_text([MARKUP, MARKUP])
    expect(page.locator("#notices")).to_contain_text("It has moved.")
    page.reload()
    expect(page.locator("#detail h2")).to_have_text(MARKUP)
    assert page.locator("#board :is(img, b)").count() == 0
    assert page.title() == "stream-hmm"


def test_struggling_sessions_come_first_and_have_a_timeline(visit):
    page, _ = visit()
    page.get_by_role("button", name="search").click()
    expect(page.locator(".row .text")).to_have_text(["stuck", "calm"])
    expect(page.locator(".row").first).to_contain_text("10 s to 80 s")
    page.keyboard.press("j")
    expect(page.locator("#detail")).to_contain_text("No mark for 10 min")
    expect(page.locator(".chart .tick")).to_have_count(3)


def test_a_phone_shows_one_pane_at_a_time_and_never_scrolls_sideways(visit):
    page, _ = visit(threads=[said.flag("x" * 300, 0.9, "y" * 280)], width=360)
    overflows = "[...document.querySelectorAll('html, #detail, #rows')].some(e => e.scrollWidth > e.clientWidth)"  # noqa: E501
    expect(page.locator(".row")).to_be_visible()
    assert not page.evaluate(overflows)
    page.locator(".row").click()
    expect(page.get_by_role("button", name="Not a rumour")).to_be_in_viewport()
    expect(page.locator("#list")).to_be_hidden()
    assert not page.evaluate(overflows)
    page.go_back()
    expect(page.locator(".row")).to_be_visible()


def test_the_page_asks_for_its_token(visit):
    page, _ = visit(token="a-secret-of-enough-length")
    page.get_by_label("needs its token").fill("a-secret-of-enough-length")
    expect(page.locator(".row")).to_have_count(0)
    page.keyboard.press("Enter")
    expect(page.locator(".row")).to_have_count(2)
    expect(page.locator("#sign-in")).to_be_hidden()


def test_a_lost_server_is_shown_and_no_verdict_passes_for_saved(visit):
    page, site = visit()
    page.locator(".row").first.click()
    expect(page.locator("#actions button")).to_have_count(2)
    site.close()
    page.keyboard.press("r")
    expect(page.locator("#toast")).to_contain_text("Not saved")
    expect(page.locator("#trouble")).to_contain_text("out of date")
