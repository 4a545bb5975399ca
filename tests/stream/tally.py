"""The smallest real monitor: it sums a value for each key."""

from typing import Literal, NotRequired

import numpy as np
from pydantic import with_config
from typing_extensions import TypedDict

from stream_hmm.stored import ModelFile
from stream_hmm.stream.keys import Layout
from stream_hmm.stream.monitor import Monitor, Said
from stream_hmm.stream.schema import EVENT_CONFIG, Id, Number, Schema, Text, Time
from stream_hmm.stream.settings import MonitorSettings


@with_config(EVENT_CONFIG)
class Entry(TypedDict):
    key: Id
    id: Id
    time: Time
    value: Number
    kind: NotRequired[Text | None]


class TallySettings(MonitorSettings):
    def event_schema(self):
        return Schema(Entry, key="key", time="time")


class TallyModel(ModelFile):
    monitor: Literal["tally"] = "tally"
    format_version: Literal[1] = 1
    weight: float = 1


class Tally(Monitor):
    kind = "tally"
    closed_type = "tally.closed"
    id_field = "id"

    def __init__(self, weight=1, **settings):
        self.weight = weight
        layout = Layout(np.dtype([("total", "<f8")]), filter_width=1, recent_ids=3)
        super().__init__(TallyModel(weight=weight), TallySettings(**settings), layout)

    def _classify(self, events, counts):
        codes = events.codes("kind", {"": 0, "entry": 0})
        if skipped := int((codes < 0).sum()):
            counts.ignore({"other kind": skipped})
        return codes

    def _step(self, batch):
        values = batch.events.numbers("value")
        ids = batch.events.strings("id")
        weighted = np.empty(len(values))
        for row, slot in enumerate(batch.steps["slot"].tolist()):
            self.table.lasting["total"][slot] += values[row]
            self.table.filters[slot, 0] += self.weight * values[row]
            self.table.notes.setdefault(slot, ids[row])
            weighted[row] = self.table.filters[slot, 0]
        fields = {"weighted": weighted, "gap_s": batch.steps["gap_s"]}
        return [Said("tally.entry", None, fields)], values

    def _summarise(self, slots):
        first = [self.table.notes[slot] for slot in slots.tolist()]
        return {"total": self.table.lasting["total"][slots], "first_id": first}
