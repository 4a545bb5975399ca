"""What the rumour monitor's outputs have said of recent threads."""

import hashlib
from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec

from stream_hmm.config.document import Config
from stream_hmm.rumours.outputs import (
    RumourCleared,
    RumourClosed,
    RumourFlag,
    RumourScore,
    RumourVeracity,
)
from stream_hmm.runtime.dashboard.recent import Recent
from stream_hmm.runtime.feedback import AUDIT, CLOSED_FLAGGED, band
from stream_hmm.runtime.feedback_store import Origin

_FIRST_POSTS = 5
_MOST_POSTS = 40


class Post(msgspec.Struct, gc=False):
    n: int
    p_rumour: float | None
    stance: str | None
    text: str | None


class Thread(msgspec.Struct, gc=False):
    id: str
    time: str = ""
    n: int = 0
    p_rumour: float = 0
    posts: list[Post] = msgspec.field(default_factory=list)
    """The first few and the latest."""
    flag: RumourFlag | None = None
    veracity: RumourVeracity | None = None
    origin: Origin | None = None
    cleared: bool = False
    closed: bool = False

    @property
    def text(self) -> str:
        return next((post.text for post in self.posts if post.text), "")

    def row(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "time": self.time,
            "n": self.n,
            "p_rumour": self.p_rumour,
            "text": self.text,
            "flagged": self.flag is not None,
            "cleared": self.cleared,
            "closed": self.closed,
            "veracity": self.veracity and self.veracity["veracity"],
        }

    def detail(self) -> dict[str, Any]:
        return self.row() | {
            "posts": msgspec.to_builtins(self.posts),
            "flag": self.flag,
            "p_veracity": self.veracity and self.veracity["p_veracity"],
        }


def draw(thread_id: str) -> float:
    """A number in [0, 1) that is as good as random, and the same after a restart."""
    return int.from_bytes(hashlib.blake2b(thread_id.encode(), digest_size=6).digest()) / 2**48


class Threads:
    def __init__(self, config: Config) -> None:
        self._min_posts = config.rumours.min_posts
        self._audit_share = config.dashboard.audit_share
        self.flagged: Recent[Thread] = Recent(config.dashboard.max_keys)
        self.watched: Recent[Thread] = Recent(config.dashboard.max_keys)
        """Open and unflagged. Only `rumour.score` tells of these."""
        self.drawn: Recent[Thread] = Recent(config.dashboard.max_keys)
        """Drawn for audit as they closed: until then, a thread may yet be flagged."""
        self.census: Counter[tuple[str, str, str]] = Counter()
        self.model = ""

    def handlers(self) -> list[Callable[[Any], None]]:
        return [self._score, self._flag, self._cleared, self._veracity, self._closed]

    def find(self, thread_id: str) -> Thread | None:
        tables = self.flagged, self.watched, self.drawn
        return next((table[thread_id] for table in tables if thread_id in table), None)

    def _score(self, score: RumourScore) -> None:
        key, n, p_rumour = score["thread_id"], score["n"], score["p_rumour"]
        if thread := self.watched.get(key):
            self.watched.move_to_end(key)
        elif not (thread := self._open_flagged(key)):
            self.watched.put(key, thread := Thread(key))
        thread.time, thread.n, thread.p_rumour = score["time"], n, p_rumour
        posts = thread.posts
        if not posts or posts[-1].n < n:
            posts.append(Post(n, p_rumour, score["stance"], score["text"]))
            if len(posts) > _MOST_POSTS:
                del posts[_FIRST_POSTS]

    def _flag(self, flag: RumourFlag) -> None:
        key, self.model = flag["thread_id"], flag["model"]
        thread = self.watched.pop(key, None) or Thread(key)
        _advance(thread, flag)
        early = enumerate(flag["posts"], 1)
        first = [Post(n, post["p_rumour"], post["stance"], post["text"]) for n, post in early]
        thread.posts = first + [post for post in thread.posts if post.n > len(first)]
        thread.flag = flag
        thread.origin = Origin(flag["model"], band(flag["p_rumour"]), flag["p_rumour"])
        self.flagged.put(key, thread)
        self._count(flag, thread.origin.stratum)

    def _cleared(self, cleared: RumourCleared) -> None:
        if thread := self._open_flagged(cleared["thread_id"]):
            _advance(thread, cleared)
            thread.cleared = True

    def _veracity(self, veracity: RumourVeracity) -> None:
        if thread := self._open_flagged(veracity["thread_id"]):
            _advance(thread, veracity)
            thread.veracity = veracity

    def _closed(self, summary: RumourClosed) -> None:
        key = summary["thread_id"]
        watched = self.watched.pop(key, None)
        if summary["flagged"]:
            self._count(summary, CLOSED_FLAGGED)
            thread = self._open_flagged(key)
        elif summary["n"] >= self._min_posts and summary["p_rumour"] is not None:
            self._count(summary, AUDIT)
            if draw(key) >= self._audit_share or key in self.flagged:
                return
            thread = watched or Thread(key)
            thread.posts = thread.posts or [Post(1, None, None, summary["text"])]
            thread.origin = Origin(summary["model"], AUDIT, summary["p_rumour"])
            self.drawn.put(key, thread)
        else:
            return
        if thread:
            _advance(thread, summary)
            thread.closed = True

    def _open_flagged(self, key: str) -> Thread | None:
        thread = self.flagged.get(key)
        return None if thread is None or thread.closed else thread

    def _count(self, output: RumourFlag | RumourClosed, stratum: str) -> None:
        self.census[output["model"], output["time"][:10], stratum] += 1


def _advance(thread: Thread, output: Any) -> None:
    thread.time, thread.n = output["time"], output["n"]
    if (p_rumour := output.get("p_rumour")) is not None:
        thread.p_rumour = p_rumour
