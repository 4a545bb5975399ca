"""Forward rumour flags to a webhook, as plain JSON or as Slack messages.

    WEBHOOK_URL=https://... python consumers/webhook.py --format slack

A flag counts as done only once the webhook has accepted it, so a kill loses none. One that is sent
twice has the same `Idempotency-Key` both times.
"""

import asyncio
import html
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlsplit

import aiohttp
import click

from stream_hmm import InputError, subscribe
from stream_hmm.rumours.outputs import RumourFlag

log = logging.getLogger("webhook")
LONGEST_WAIT_S = 60
TRY_AGAIN = {408, 425, 429}
Message = dict[str, Any]


def plain_message(flag: RumourFlag, link: str) -> Message:
    return {**flag, "link": link}


def slack_message(flag: RumourFlag, link: str) -> Message:
    """Users' words go only into `plain_text`, where Slack reads no markup, link or mention."""
    headline = f"Possible rumour: {flag['p_rumour']:.0%} after {flag['n']} posts"
    title = f"*{headline}* <{_escape(link)}|Open the thread>"
    posts = [f"[{post['stance']}] {post.get('text') or ''}" for post in flag["posts"]]
    texts = [
        {"type": "mrkdwn", "text": title, "verbatim": True},
        *({"type": "plain_text", "text": _escape(post), "emoji": False} for post in posts),
    ]
    return {
        "text": headline,
        "blocks": [{"type": "section", "text": text} for text in texts],
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _escape(text: str) -> str:
    return html.escape(text, quote=False)


FORMATS = {"json": plain_message, "slack": slack_message}


@dataclass
class Webhook:
    url: str
    """A secret. aiohttp's errors may quote it, so only their names are logged."""
    render: Callable[[RumourFlag, str], Message]
    link: str
    max_age_s: float
    first_wait_s: float = 1

    async def deliver(self, session: aiohttp.ClientSession, flag: RumourFlag) -> None:
        """Try until the webhook accepts the flag, or the flag is too old to be news."""
        link = self.link.replace("{thread_id}", quote(flag["thread_id"], safe=""))
        message, key = self.render(flag, link), quote(flag["id"], safe=":")
        raised, wait_s = datetime.fromisoformat(flag["time"]), self.first_wait_s
        while (datetime.now(UTC) - raised).total_seconds() <= self.max_age_s:
            asked_s = await self._post(session, message, key)
            if asked_s is None:
                log.info("sent %s", key)
                return
            await asyncio.sleep(max(wait_s, asked_s))
            wait_s = min(2 * wait_s, LONGEST_WAIT_S)
        log.warning("skipped %s: its time, %s, is past --max-age", key, flag["time"])

    async def _post(self, session: aiohttp.ClientSession, message: Message, key: str) -> int | None:
        """None once accepted; otherwise the seconds that the webhook asks us to wait."""
        headers = {"Idempotency-Key": key}
        try:
            async with session.post(
                self.url, json=message, headers=headers, allow_redirects=False
            ) as reply:
                status, retry_after = reply.status, reply.headers.get("Retry-After", "")
        except (aiohttp.ClientError, TimeoutError) as error:
            log.warning("will retry %s: %s", key, type(error).__name__)
            return 0
        if status < 300:
            return None
        if status < 500 and status not in TRY_AGAIN:
            raise InputError(f"the webhook answered {status} to {key}; the next run starts there")
        log.warning("will retry %s: status %d", key, status)
        return int(retry_after) if retry_after.isdecimal() else 0


async def forward(webhook: Webhook, monitor: str, **options: Any) -> None:
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30)) as session,
        subscribe(monitor, types=["rumour.flag"], from_beginning=True, **options) as flags,
    ):
        async for flag in flags:
            if flag["type"] == "rumour.flag":
                await webhook.deliver(session, flag)


def webhook_url() -> str:
    url = os.environ.get("WEBHOOK_URL", "").strip()
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in {"http", "https"} and parts.hostname and parts.port != 0:
            return url
    raise InputError("set WEBHOOK_URL to the webhook's http:// or https:// address")


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("monitor", default="rumours")
@click.option("--bootstrap", metavar="HOST:PORT", help="The Kafka broker.")
@click.option("--group", default="stream-hmm.webhook", help="Give each webhook its own.")
@click.option("--format", "style", type=click.Choice(list(FORMATS)), default="json")
@click.option("--link", default="https://x.com/i/status/{thread_id}", help="A thread's address.")
@click.option("--max-age", default=3600.0, help="Skip flags older than this many seconds, or inf.")
@click.option("--min-probability", type=float, help="Skip flags below this.")
@click.option("--until-end", is_flag=True, help="Stop after the flags that are there now.")
def main(monitor: str, style: str, link: str, max_age: float, **options: Any) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    log.setLevel(logging.INFO)
    if not max_age > 0:
        raise click.BadParameter("must be above 0", param_hint="--max-age")
    try:
        webhook = Webhook(webhook_url(), FORMATS[style], link, max_age)
        asyncio.run(forward(webhook, monitor, **options))
    except InputError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
