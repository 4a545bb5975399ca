"""The search monitor."""

import numpy as np

from stream_hmm.arrays import Floats, Ints, Records
from stream_hmm.search import state
from stream_hmm.search.actions import ActionMap
from stream_hmm.search.coverage import Coverage
from stream_hmm.search.filtering import Results, SessionFilter
from stream_hmm.search.model import SearchModel
from stream_hmm.search.observed import Observed, with_dwell_marks
from stream_hmm.search.outputs import SearchOutput
from stream_hmm.search.settings import SearchSettings
from stream_hmm.stream.columns import ByName, Fields, Named
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.events import Events
from stream_hmm.stream.monitor import Batch, Monitor, Said


class SearchMonitor(Monitor[SearchOutput]):
    """Follows search sessions: the phase that each is in, and the time to its next mark.

    >>> monitor = SearchMonitor()
    >>> event = {"session_id": "s1", "timestamp": "2025-03-01T09:00:00Z", "action": "query"}
    >>> (estimate,) = monitor.process_one(event)
    >>> estimate["eta_low_s"] < estimate["eta_s"] < estimate["eta_high_s"]
    True
    """

    kind = "search"
    closed_type = "search.closed"

    def __init__(
        self, model: SearchModel | None = None, settings: SearchSettings | None = None
    ) -> None:
        self.model = model or SearchModel.bundled()
        self.settings = settings or SearchSettings()
        self._filter = SessionFilter(self.model, self.settings.struggling_factor)
        self._actions = ActionMap(self.settings, self.model.actions)
        self._coverage = Coverage()
        super().__init__(self.model, self.settings, self._filter.layout)

    def remarks(self) -> list[str]:
        return self._coverage.remarks()

    def _classify(self, events: Events, counts: Counts) -> Ints:
        return self._actions.classify(events, counts)

    def _step(self, batch: Batch) -> tuple[list[Said], Floats]:
        assert batch.codes is not None
        steps, dwell_s = batch.steps, self.settings.mark_after_dwell_s
        durations, derived = batch.events.numbers("duration"), np.zeros(len(steps), bool)
        events = Observed(
            steps["slot"].copy(), steps["age_s"].copy(), batch.codes, durations, derived
        )
        if dwell_s is None:
            numbers, news, *_ = self._advance(events)
        else:
            numbers, news = self._advance_with_dwell(events, steps["gap_s"].copy(), dwell_s)
        return self._say(batch.codes, numbers, news), numbers[state.SURPRISE]

    def _advance(self, observed: Observed) -> Results:
        table = self.table
        results = self._filter.advance(observed, table.filters, table.lasting)
        if observed.derived.any():
            _foresee_stated_marks(observed, results.numbers)
        self._coverage.note(table.lives["serial"][observed.slot], observed, results.numbers)
        return results

    def _advance_with_dwell(
        self, events: Observed, gap_s: Floats, dwell_s: float
    ) -> tuple[Floats, Records]:
        observed, source = with_dwell_marks(events, gap_s, dwell_s, self.table.lasting)
        numbers, news, *_ = self._advance(observed)
        surprise = np.bincount(source, numbers[state.SURPRISE])
        numbers = numbers[:, ~observed.derived]
        numbers[state.SURPRISE] = surprise
        return numbers, news[~observed.derived]

    def _say(self, actions: Ints, numbers: Floats, news: Records) -> list[Said]:
        phases, said = self.model.phases, []
        p_phase = numbers[state.P_PHASE :].T
        if self.settings.emit != "alerts":
            estimate: Fields = {
                "action": Named(actions, self._actions.names),
                "marks": news["marks"],
                "phase": Named(news["phase"], phases),
                "p_phase": ByName(p_phase, phases),
                "log_likelihood": numbers[state.TOTAL],
                "eta_s": numbers[state.MEDIAN],
                "eta_low_s": numbers[state.LOW],
                "eta_high_s": numbers[state.HIGH],
                "eta_mean_s": numbers[state.MEAN],
                "p_end": numbers[state.P_END],
                "query_saves_s": numbers[state.QUERY_SAVES],
            }
            said.append(Said("search.estimate", None, estimate))
        if len(rows := (news["previous_phase"] >= 0).nonzero()[0]):
            change: Fields = {
                "phase": Named(news["phase"][rows], phases),
                "previous_phase": Named(news["previous_phase"][rows], phases),
                "p_phase": ByName(p_phase[rows], phases),
            }
            said.append(Said("search.phase_change", rows, change))
        if len(rows := news["waited_s"].nonzero()[0]):
            struggle: Fields = {
                "phase": Named(news["phase"][rows], phases),
                "waited_s": news["waited_s"][rows].round(3),
                "predicted_high_s": news["predicted_high_s"][rows].round(3),
                "query_saves_s": numbers[state.QUERY_SAVES, rows],
            }
            said.append(Said("search.struggling", rows, struggle))
        return said

    def _summarise(self, slots: Ints) -> Fields:
        lives, lasting = self.table.lives[slots], self.table.lasting[slots]
        rows = self.table.filters[slots]
        _, scores, entered_s = np.split(rows[:, state.PATHS :], 3, axis=1)
        seen, best = rows[:, state.SEEN] > 0, scores.argmax(axis=1)
        phase = self._filter.tables.dynamics.phase[
            rows[:, state.LAST_ACTION].astype(np.int64), best
        ]
        duration_s = (lives["last"] - lives["opened"]) / 1e6
        transition_s = np.where(seen, entered_s[np.arange(len(slots)), best], np.nan)
        # A mark that follows from a stated duration can lie past the last event.
        transition_s = np.minimum(transition_s, duration_s)
        return {
            "duration_s": duration_s.round(3),
            "queries": lasting["queries"],
            "marks": lasting["marks"],
            "first_mark_s": np.where(lasting["marks"], lasting["first_mark_s"].round(3), np.nan),
            "struggles": lasting["struggles"],
            "phase": Named(np.where(seen, phase, -1), self.model.phases),
            "log_likelihood": np.where(seen, rows[:, state.LOG_LIKELIHOOD].round(6), np.nan),
            "transition_s": transition_s.round(3),
            "transition_share": (transition_s / np.maximum(duration_s, 1e-6)).round(6),
        }


def _foresee_stated_marks(observed: Observed, numbers: Floats) -> None:
    """An abstract whose stated duration makes it a mark leaves nothing to estimate."""
    marks = (observed.derived & ~np.isnan(observed.duration_s)).nonzero()[0]
    numbers[: state.P_END, marks - 1] = observed.duration_s[marks - 1]
    numbers[state.P_END, marks - 1] = 0
    numbers[state.QUERY_SAVES, marks - 1] = np.nan
