"""Which symbol an event is. Nothing here depends on the events before it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from stream_hmm.arrays import Ints
from stream_hmm.custom.settings import MAX_SYMBOLS, CustomSettings
from stream_hmm.errors import InputError
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.events import Events, fold
from stream_hmm.stream.rules import Rules


class Alphabet:
    """Codes events by the first rule that holds, or else by their `action`."""

    def __init__(self, symbols: Sequence[str], settings: CustomSettings, min_duration_s: float):
        code_of = {symbol: code for code, symbol in enumerate(symbols)}
        if unknown := [symbol for symbol in settings.symbols if symbol not in code_of]:
            raise InputError(
                f"the model has no symbol {unknown[0]!r}, only {', '.join(symbols)}: "
                "train it again with these settings"
            )
        actions = {fold(symbol): symbol for symbol in symbols} | settings.symbol_by_action()
        self._by_action = {action: code_of[symbol] for action, symbol in actions.items()}
        self._min_duration_s = min_duration_s
        self._rule_codes = np.array([code_of[symbol] for symbol, _ in settings.rules()], np.int64)
        self._rules = Rules([rule for _, rule in settings.rules()])

    def classify(self, events: Events, counts: Counts) -> Ints:
        """Each event's symbol, or -1 with the cause added to `counts`."""
        codes = events.codes("action", self._by_action)
        if len(self._rule_codes):
            rule = self._rules.first(events)
            codes = np.where(rule >= 0, self._rule_codes[rule], codes)
        if len(unmapped := np.flatnonzero(codes < 0)):
            actions = events.take(unmapped).strings("action")
            counts.ignore(Counter(action or "no rule holds" for action in actions))
        if self._min_duration_s:
            brief = (events.numbers("duration") < self._min_duration_s) & (codes >= 0)
            if brief.any():
                counts.ignore({f"under {self._min_duration_s:g} s": int(brief.sum())})
                codes[brief] = -1
        return codes


def symbols_of(events: pl.DataFrame, settings: CustomSettings) -> tuple[str, ...]:
    """The symbols that the settings declare, or else the actions in the log."""
    if settings.symbols:
        return tuple(settings.symbols)
    actions = sorted(events["action"].drop_nulls().unique(), reverse=True)
    spellings = {fold(action): action.strip() for action in actions if action.strip()}
    if len(spellings) > MAX_SYMBOLS:
        raise InputError(
            f"the log has {len(spellings):,} different actions, and an alphabet at most "
            f"{MAX_SYMBOLS}: group them under [custom.symbols]"
        )
    return tuple(spellings[action] for action in sorted(spellings))
