"""From a log's own names and fields to the monitor's actions."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from stream_hmm.arrays import Ints
from stream_hmm.search.events import ACTIONS
from stream_hmm.search.settings import SearchSettings
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.events import Events, fold
from stream_hmm.stream.rules import Rules


class ActionMap:
    """Codes events by their place in `names`: the known actions, then those that settings add.

    Every action answers to its own name too, unless the settings give that name to another.
    """

    def __init__(self, settings: SearchSettings, known: Sequence[str] = ACTIONS) -> None:
        self.names = tuple(dict.fromkeys([*known, *map(fold, settings.actions)]))
        own = {name: code for code, name in enumerate(self.names)}
        self._codes = own | {name: own[to] for name, to in settings.action_by_name().items()}
        self._rules = Rules([rule for _, rule in settings.rules()])
        self._rule_codes = np.array([own[action] for action, _ in settings.rules()], np.int64)

    def classify(self, events: Events, counts: Counts) -> Ints:
        """Each event's action, or -1 for one that is counted as ignored under its name."""
        codes = events.codes("action", self._codes)
        if len(self._rule_codes):
            first = self._rules.first(events)
            codes[first >= 0] = self._rule_codes[first[first >= 0]]
        if len(unmapped := (codes < 0).nonzero()[0]):
            counts.ignore(Counter(events.take(unmapped).strings("action")))
        return codes
