"""The moderators' side of the page: the queue, the audit, and their verdicts."""

import asyncio
from collections.abc import Callable, Iterable
from heapq import nlargest, nsmallest
from typing import Any

from stream_hmm.config.document import Config
from stream_hmm.runtime.dashboard.recent import MOST_ROWS
from stream_hmm.runtime.dashboard.threads import Thread, Threads, draw
from stream_hmm.runtime.feedback import Scorecard
from stream_hmm.runtime.feedback_store import Verdict, VerdictStore, store_path

# So few that a moderator cannot pick among them, which would spoil the sample.
_OFFERED_AT_ONCE = 3


class Review:
    def __init__(self, config: Config) -> None:
        self.threads = Threads(config)
        self.store = VerdictStore(store_path(config))
        self.scorecard = Scorecard()
        self._offered: dict[str, Thread] = {}
        self._unmatched: dict[str, int] = {}
        """The serial numbers of verdicts whose threads have not been seen to be flagged."""
        self._serial = 0
        self._syncing = asyncio.Lock()

    def handlers(self) -> list[Callable[[Any], None]]:
        return self.threads.handlers()

    async def judge(self, verdict: Verdict) -> None:
        """Save a verdict from the page: only these can be part of the audit."""
        thread = self._offered.get(verdict.thread_id) or self.threads.flagged.get(verdict.thread_id)
        verdict = verdict._replace(origin=thread.origin if thread else None)
        await asyncio.to_thread(self.store.add, [verdict])
        await self.sync()

    async def sync(self) -> None:
        """Take in new verdicts, whoever saved them, and save what this run knows of the threads."""
        async with self._syncing:
            for serial, verdict in (
                await asyncio.to_thread(self.store.since, self._serial)
            ).items():
                self._serial = serial
                self.scorecard.update(verdict)
                if self.scorecard.verdicts[verdict.thread_id].origin:
                    self._unmatched.pop(verdict.thread_id, None)
                else:
                    self._unmatched[verdict.thread_id] = serial
            await self._match()
            await asyncio.to_thread(self.store.count, dict(self.threads.census))
            self.scorecard.census = await asyncio.to_thread(self.store.census)

    def show(self, view: str, query: str, key: str) -> dict[str, Any]:
        views = self._views()
        threads: Iterable[Thread] = views.get(view, ())
        if view != "audit":
            found = (t for t in threads if not query or query in f"{t.id} {t.text}".casefold())
            threads = nlargest(MOST_ROWS, found, lambda thread: thread.p_rumour)
        opened = self._offered.get(key) or self.threads.find(key)
        return {
            "counts": {name: len(members) for name, members in views.items()},
            "forgotten": self.threads.flagged.forgotten,
            "rows": [thread.row() | self._verdict(thread) for thread in threads],
            "detail": opened and opened.detail() | self._verdict(opened),
            "scores": self.scorecard.scores(self.threads.model),
            "calibration": self.scorecard.calibration(self.threads.model),
        }

    async def _match(self) -> None:
        flagged = self.threads.flagged.items() if self._unmatched else ()
        origins = {key: t.origin for key, t in flagged if key in self._unmatched and t.origin}
        serials = {self._unmatched[key]: origin for key, origin in origins.items()}
        await asyncio.to_thread(self.store.set_origins, serials)
        for key, origin in origins.items():
            del self._unmatched[key]
            self.scorecard.update(self.scorecard.verdicts[key]._replace(origin=origin))

    def _views(self) -> dict[str, list[Thread]]:
        views: dict[str, list[Thread]] = {"queue": [], "audit": self._offer()}
        views |= {"watched": [], "cleared": [], "judged": []}
        judged = self._judged
        for thread in self.threads.flagged.values():
            view = "judged" if judged(thread) else "cleared" if thread.cleared else "queue"
            views[view].append(thread)
        for thread in self.threads.watched.values():
            views["judged" if judged(thread) else "watched"].append(thread)
        views["judged"] += filter(judged, self.threads.drawn.values())
        return views

    def _offer(self) -> list[Thread]:
        """The audit's next threads, which stay on offer until they are answered."""
        self._offered = {key: t for key, t in self._offered.items() if not self._audited(key)}
        if room := _OFFERED_AT_ONCE - len(self._offered):
            drawn = self.threads.drawn
            waiting = (key for key in drawn if key not in self._offered and not self._audited(key))
            self._offered |= {key: drawn[key] for key in nsmallest(room, waiting, draw)}
        return list(self._offered.values())

    def _audited(self, key: str) -> bool:
        # A verdict from elsewhere may follow a user's report. Leaving such threads out would
        # thin the sample's rumours, so they are offered like any other.
        verdict = self.scorecard.verdicts.get(key)
        return verdict is not None and verdict.origin is not None

    def _judged(self, thread: Thread) -> bool:
        verdict = self.scorecard.verdicts.get(thread.id)
        return verdict is not None and verdict.is_rumour is not None

    def _verdict(self, thread: Thread) -> dict[str, Any]:
        verdict = self.scorecard.verdicts.get(thread.id) or Verdict(thread.id, None)
        return {
            "audit": thread.id in self._offered,
            "verdict": {"is_rumour": verdict.is_rumour, "veracity": verdict.veracity},
        }
