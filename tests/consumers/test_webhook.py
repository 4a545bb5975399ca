import asyncio
import html
import time
from urllib.parse import unquote

import aiohttp
import pytest
from click.testing import CliRunner

from consumers.webhook import Webhook, main, plain_message, slack_message
from stream_hmm import InputError
from tests.consumers.receiver import HANG_UP, SECRET, Receiver, flag

LINK = "https://example.org/t/{thread_id}"


def deliver(receiver, alert, render=plain_message, max_age_s=3600):
    async def send():
        async with aiohttp.ClientSession() as session:
            await Webhook(receiver.url, render, LINK, max_age_s, 0.01).deliver(session, alert)

    asyncio.run(send())


def test_json_is_the_flag_with_a_link():
    alert = flag()
    with Receiver() as receiver:
        deliver(receiver, alert)
    assert [body for _, body in receiver.requests] == [alert | {"link": "https://example.org/t/t1"}]
    assert receiver.keys == [alert["id"]]


def test_failures_are_retried_under_one_key_and_the_address_stays_secret(caplog):
    with Receiver(500, HANG_UP, 429, 503) as receiver:
        deliver(receiver, flag())
    assert receiver.keys == [flag()["id"]] * 5
    assert "status 500" in caplog.text
    assert SECRET not in caplog.text


def test_retry_after_is_honoured():
    began = time.monotonic()
    with Receiver(429, headers={"Retry-After": "1"}) as receiver:
        deliver(receiver, flag())
    assert time.monotonic() - began >= 1


@pytest.mark.parametrize("status", [307, 400, 404])
def test_a_refusal_or_a_redirect_stops_the_run(status):
    with (
        Receiver(status, headers={"Location": "/elsewhere"}) as receiver,
        pytest.raises(InputError, match=str(status)) as raised,
    ):
        deliver(receiver, flag())
    assert len(receiver.requests) == 1
    assert SECRET not in str(raised.value)


def test_an_old_flag_is_skipped_and_logged(caplog):
    with Receiver() as receiver:
        deliver(receiver, flag("old", age_s=3700))
        deliver(receiver, flag("kept", age_s=1e9), max_age_s=float("inf"))
    assert receiver.keys == [flag("kept")["id"]]
    assert "skipped rumour.flag:old" in caplog.text


def test_users_words_stay_text_in_slack_headers_and_links():
    text, thread = "<!channel> @here <https://example.org|*a*> &amp;", "é/../a|b> <!here>\r\nX: y"
    with Receiver() as receiver:
        deliver(receiver, flag(thread, text), slack_message)
    ((headers, message),) = receiver.requests
    title, post = (block["text"] for block in message["blocks"])
    assert post["type"] == "plain_text"
    assert html.unescape(post["text"]) == f"[support] {text}"
    assert not set("<>") & set(post["text"] + message["text"])
    assert message["unfurl_links"] is message["unfurl_media"] is False
    assert title["text"].endswith(
        " <https://example.org/t/"
        "%C3%A9%2F..%2Fa%7Cb%3E%20%3C%21here%3E%0D%0AX%3A%20y|Open the thread>"
    )
    assert unquote(headers["Idempotency-Key"]) == flag(thread)["id"]
    assert "X" not in headers


@pytest.mark.parametrize("url", ["", SECRET, f"ftp://127.0.0.1/{SECRET}", f"http://[/{SECRET}"])
def test_a_bad_address_is_refused_without_being_shown(url):
    result = CliRunner().invoke(main, env={"WEBHOOK_URL": url})
    assert result.exit_code == 1
    assert "set WEBHOOK_URL" in result.stderr
    assert SECRET not in result.output
