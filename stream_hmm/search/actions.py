"""From a log's own names and fields to the monitor's actions."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from stream_hmm.arrays import Bools, Ints
from stream_hmm.search.events import ACTIONS
from stream_hmm.search.settings import Condition, Range, SearchSettings
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.events import Events, fold


class ActionMap:
    """Codes events by their place in `names`: the known actions, then those that settings add.

    Every action answers to its own name too, unless the settings give that name to another.
    """

    def __init__(self, settings: SearchSettings, known: Sequence[str] = ACTIONS) -> None:
        added = [*settings.actions, *(rule.action for rule in settings.rules)]
        self.names = tuple(dict.fromkeys([*known, *map(fold, added)]))
        own = {name: code for code, name in enumerate(self.names)}
        self._codes = own | {
            fold(name): own[fold(action)]
            for action, names in settings.actions.items()
            for name in names
        }
        self._rules = [(own[fold(rule.action)], rule.when) for rule in settings.rules]

    def classify(self, events: Events, counts: Counts) -> Ints:
        """Each event's action, or -1 for one that is counted as ignored under its name."""
        codes = events.codes("action", self._codes)
        for code, when in reversed(self._rules):
            codes[np.all([_holds(events, *test) for test in when.items()], axis=0)] = code
        unmapped = (codes < 0).nonzero()[0]
        if len(unmapped):
            counts.ignore(Counter(events.take(unmapped).strings("action")))
        return codes


def _holds(events: Events, field: str, condition: Condition) -> Bools:
    if isinstance(condition, tuple):
        return events.codes(field, dict.fromkeys(map(fold, condition), 0)) >= 0
    values = events.numbers(field)
    if isinstance(condition, Range):
        at_least = -np.inf if condition.at_least is None else condition.at_least
        below = np.inf if condition.below is None else condition.below
        return (values >= at_least) & (values < below)
    return np.equal(values, condition)
