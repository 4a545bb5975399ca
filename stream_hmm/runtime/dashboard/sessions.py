"""What the search monitor's outputs have said of recent sessions."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from heapq import nlargest
from operator import itemgetter
from typing import Any

from stream_hmm.config.document import Config
from stream_hmm.runtime.dashboard.recent import MOST_ROWS, Recent
from stream_hmm.search.outputs import (
    SearchClosed,
    SearchEstimate,
    SearchPhaseChange,
    SearchStruggling,
)

_MOST_STEPS = 100
_MOST_ENDED = 1000
_STEP_FIELDS = ("n", "time", "action", "phase", "eta_s", "eta_low_s", "eta_high_s")
_step = itemgetter(*_STEP_FIELDS)


@dataclass(slots=True)
class Session:
    id: str
    time: str = ""
    n: int = 0
    phase: str | None = None
    steps: deque[tuple[Any, ...]] = field(default_factory=lambda: deque(maxlen=_MOST_STEPS))
    estimate: SearchEstimate | None = None
    struggle: SearchStruggling | None = None
    """The alert about the present wait, if it has had one."""
    summary: SearchClosed | None = None

    def rank(self) -> tuple[float, float]:
        """Those in most need of help come first."""
        if self.summary:
            return self.summary["struggles"], self.summary["duration_s"]
        waited_s = self.struggle["waited_s"] if self.struggle else -1
        return waited_s, self.estimate["eta_s"] if self.estimate else 0

    def row(self) -> dict[str, Any]:
        names = "id", "time", "n", "phase", "estimate", "struggle", "summary"
        return {name: getattr(self, name) for name in names}

    def detail(self) -> dict[str, Any]:
        steps = [dict(zip(_STEP_FIELDS, step, strict=True)) for step in self.steps]
        return self.row() | {"steps": steps}


class Sessions:
    def __init__(self, config: Config) -> None:
        most = config.dashboard.max_keys
        self._calm: Recent[Session] = Recent(most)
        self._struggling: Recent[Session] = Recent(most)
        """Kept apart, so that a crowd of other sessions cannot push them out."""
        self._ended: Recent[Session] = Recent(min(most, _MOST_ENDED))

    def handlers(self) -> list[Callable[[Any], None]]:
        return [self._estimate, self._phase_change, self._struggle, self._closed]

    def show(self, view: str, query: str, key: str) -> dict[str, Any]:
        live = [*self._struggling.values(), *self._calm.values()]
        views = {"live": live, "ended": list(self._ended.values())}
        found = (s for s in views.get(view, ()) if not query or query in s.id.casefold())
        opened = self._struggling.get(key) or self._calm.get(key) or self._ended.get(key)
        return {
            "counts": {name: len(members) for name, members in views.items()},
            "struggling": len(self._struggling),
            "forgotten": self._calm.forgotten + self._struggling.forgotten,
            "rows": [session.row() for session in nlargest(MOST_ROWS, found, Session.rank)],
            "detail": opened and opened.detail(),
        }

    def _estimate(self, estimate: SearchEstimate) -> None:
        session = self._take(estimate)
        # A mark that follows from dwell time shows only in the count.
        before = session.estimate or estimate
        if estimate["action"] == "mark" or estimate["marks"] > before["marks"]:
            session.struggle = None
        session.estimate = estimate
        session.steps.append(_step(estimate))
        self._keep(session)

    def _phase_change(self, change: SearchPhaseChange) -> None:
        self._keep(self._take(change))

    def _struggle(self, struggle: SearchStruggling) -> None:
        session = self._take(struggle)
        session.struggle = struggle
        self._keep(session)

    def _closed(self, summary: SearchClosed) -> None:
        session = self._take(summary)
        session.summary, session.struggle = summary, None
        self._ended.put(session.id, session)

    def _take(self, output: Any) -> Session:
        key = output["session_id"]
        session = self._calm.pop(key, None) or self._struggling.pop(key, None) or Session(key)
        session.time, session.n, session.phase = output["time"], output["n"], output["phase"]
        return session

    def _keep(self, session: Session) -> None:
        (self._struggling if session.struggle else self._calm).put(session.id, session)
