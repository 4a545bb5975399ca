"""The live monitor of a custom model."""

import numpy as np

from stream_hmm.arrays import Floats, Ints
from stream_hmm.custom.alphabet import Alphabet
from stream_hmm.custom.filtering import COUNT, Results, advance, row_width, sum_up
from stream_hmm.custom.model import CustomModel
from stream_hmm.custom.outputs import CustomOutput
from stream_hmm.custom.reading import LASTING, Reader
from stream_hmm.custom.settings import CustomSettings, Reading
from stream_hmm.errors import InputError
from stream_hmm.stream.columns import ByName, Column, Fields, Named
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.events import Events
from stream_hmm.stream.keys import Layout
from stream_hmm.stream.monitor import Batch, Monitor, Said


class CustomMonitor(Monitor[CustomOutput]):
    """Follows each session's hidden state or, under a model with classes, its class."""

    kind = "custom"
    closed_type = "custom.closed"

    def __init__(
        self, model: CustomModel | None = None, settings: CustomSettings | None = None
    ) -> None:
        if model is None:
            raise InputError(
                "a custom monitor has no bundled model: fit one with `train` or `study`, "
                "and give it with --model"
            )
        settings = settings or model.default_settings()
        _check_agreement(model, settings)
        stacked = self._stacked = model.stacked
        super().__init__(model, settings, Layout(LASTING, row_width(*stacked.start.shape)))
        self._symbols, self._numbers = model.symbols, model.numbers
        self._alphabet = Alphabet(model.symbols, settings, model.reading.min_duration_s)
        self._reader = Reader(model.symbols, model.reading, self.table)
        self._collapse = model.reading.repeats == "collapse"
        self._emit_all = settings.emit != "alerts"
        self._has_classes = model.hmm is None
        self._names = model.hmm.states if model.hmm else tuple(model.classes)
        self._every, self._change = (
            ("custom.score", "custom.label_change")
            if self._has_classes
            else ("custom.estimate", "custom.state_change")
        )

    def _classify(self, events: Events, counts: Counts) -> Ints:
        return self._alphabet.classify(events, counts)

    def _step(self, batch: Batch) -> tuple[list[Said], Floats]:
        assert batch.codes is not None
        events = batch.events
        observed = self._reader.read(batch.steps, batch.codes, events.numbers("duration"))
        numbers = np.array([events.numbers(n) for n in self._numbers]).reshape(-1, len(events))
        out, surprise = Results.empty(len(observed), self._stacked), np.zeros(len(events))
        advance(observed, numbers, self.table.filters, self._stacked, self._collapse, out, surprise)

        def fields(at: Ints | slice) -> Fields:
            return {
                "symbol": Named(observed["symbol"][at], self._symbols),
                **self._verdict(out, at),
                "next_action": Named(out.next_symbol[at], self._symbols),
                "p_next": ByName(out.p_next[at], self._symbols),
            }

        said = []
        if self._emit_all:
            rows = None if len(observed) == len(events) else observed["row"].copy()
            said.append(Said(self._every, rows, fields(slice(None))))
        if len(changes := np.flatnonzero(out.changed)):
            said.append(Said(self._change, observed["row"][changes], fields(changes)))
        return said, surprise

    def _summarise(self, slots: Ints) -> Fields:
        rows, out = self.table.filters[slots], Results.empty(len(slots), self._stacked)
        sum_up(rows, self._reader.last_durations(slots), self._stacked, out)
        observations = rows[:, COUNT].astype(np.int64)
        if not self._has_classes:
            out.leader[observations == 0] = -1
        verdict = self._verdict(out, slice(None))
        verdict.pop("p_state", None)
        return {"observations": observations, **verdict}

    def _verdict(self, out: Results, at: Ints | slice) -> dict[str, Column]:
        leader, by_name = Named(out.leader[at], self._names), ByName(out.chances[at], self._names)
        if self._has_classes:
            by_class = ByName(out.log_likelihood[at], self._names)
            return {"label": leader, "p_label": by_name, "log_likelihood": by_class}
        return {"state": leader, "p_state": by_name, "log_likelihood": out.log_likelihood[at, 0]}


def _check_agreement(model: CustomModel, settings: CustomSettings) -> None:
    """Refuse settings under which events would not be read as they were in training."""
    for name in settings.model_fields_set & Reading.model_fields.keys():
        if (trained := getattr(model.reading, name)) != getattr(settings, name):
            raise InputError(f"the model was trained with {name} = {trained!r}: train it again")
    if absent := [name for name in model.numbers if name not in settings.numbers]:
        raise InputError(f"the model reads the field {absent[0]!r}: add it to [custom.numbers]")
