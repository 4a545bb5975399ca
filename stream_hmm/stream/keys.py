"""The table of live keys and their state."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stream_hmm.arrays import Ints, Records
from stream_hmm.stream.admission import CLOSING, LEDGER, LIFE, NO_SLOT, STEP, admit
from stream_hmm.stream.clock import new_clock
from stream_hmm.stream.deadlines import DEADLINE
from stream_hmm.stream.settings import MonitorSettings

_GROWTH = 1.06  # Large arrays grow without a copy, and spare rows take real memory.


@dataclass(frozen=True)
class Layout:
    """The state that a monitor keeps for each key. All of it starts as zeros.

    `lasting` survives a new model, and is part of the stored format: a change to it needs a new
    state version and a migration. The filter's row of floats restarts under another model.
    """

    lasting: np.dtype[np.void]
    filter_width: int
    recent_ids: int = 0


class _Handles(dict[str, int]):
    """Numbers the keys, and reuses the numbers of those that have gone."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._free: list[int] = []

    def __missing__(self, key: str) -> int:
        if self._free:
            handle = self._free.pop()
            self.names[handle] = key
        else:
            handle = len(self.names)
            self.names.append(key)
        self[key] = handle
        return handle

    def release(self, handle: int) -> None:
        del self[self.names[handle]]
        self._free.append(handle)


class KeyTable:
    """One slot per open key, in `lives`, `recent`, `lasting`, `filters` and `notes`.

    The arrays grow in place, so hold no view of them from one batch to the next.
    """

    def __init__(self, layout: Layout, settings: MonitorSettings) -> None:
        self.clock = new_clock()
        self.lives: Records = np.zeros(1, LIFE)
        self.recent = np.zeros((1, layout.recent_ids), np.int64)
        self.lasting: Records = np.zeros(1, layout.lasting)
        self.filters = np.zeros((1, layout.filter_width))
        self.notes: dict[int, Any] = {}
        """Lasting JSON values by slot, for what no array can hold."""
        self._handles = _Handles()
        self._slot_of = np.zeros(1, np.int64)
        self._free_slots = np.zeros(1, np.int64)
        self._heap: Records = np.zeros(1, DEADLINE)
        self._heap_sorted = True
        self._closings: Records = np.zeros(1, CLOSING)
        self._ledgers: Records = np.zeros(1, LEDGER)
        self._ledger = self._ledgers[0]
        self._ledger["timeout"] = round(settings.idle_timeout_s * 1e6)
        self._ledger["max_live"] = settings.max_live_keys

    def __len__(self) -> int:
        return len(self._handles)

    def keys(self) -> list[str]:
        return list(self._handles)

    def slots(self, keys: list[str]) -> Ints:
        """Each key's slot, or `NO_SLOT` if it is not open."""
        handles = np.array([self._handles.get(key, -1) for key in keys], np.int64)
        return np.where(handles < 0, NO_SLOT, self._slot_of[handles])

    def names(self, closings: Records) -> list[str]:
        return [self._handles.names[handle] for handle in closings["handle"].tolist()]

    def admit(self, keys: list[str], times: Ints, digests: Ints) -> tuple[Records, int, Records]:
        """Each event's `STEP`, the number of repeats, and a `CLOSING` for each key that closes."""
        handles = self._reserve(keys)
        steps = np.zeros(len(keys), STEP)
        repeats, closed = admit(
            *(handles, times, digests, steps, self._closings, self._ledgers, self.clock),
            *(self._slot_of, self._free_slots, self.lives, self.recent, self._heap),
        )
        return steps, repeats, self._closings[:closed].copy()

    def close_soonest(self, most: int) -> Records:
        """Close up to `most` keys, soonest deadline first."""
        self.reindex()
        entries = self._heap[: self._ledger["live"]]
        closings = np.zeros(min(most, len(entries)), CLOSING)
        closings["handle"] = entries["handle"][: len(closings)]
        closings["slot"] = self._slot_of[closings["handle"]]
        self._slot_of[closings["handle"]] = NO_SLOT
        self._ledger["live"] -= len(closings)
        self._heap[: self._ledger["live"]] = entries[len(closings) :]
        return closings

    def release(self, closings: Records) -> None:
        """Wipe and free the slots of closed keys, once they have been summed up."""
        slots = closings["slot"]
        tables: tuple[NDArray[Any], ...] = (self.lives, self.recent, self.lasting, self.filters)
        for table in tables:
            table[slots] = np.zeros((), table.dtype)
        if self.notes:
            for slot in slots.tolist():
                self.notes.pop(slot, None)
        self._free(slots)
        handles = closings["handle"]
        for handle in set(handles[self._slot_of[handles] == NO_SLOT].tolist()):
            self._handles.release(handle)

    def reopen(self, keys: list[str], lives: Records) -> Ints:
        """Give slots to saved keys that are not open. Call `reindex` after the last."""
        handles = self._reserve(keys)
        live, free = self._ledger["live"], self._ledger["free"]
        slots = self._free_slots[free - len(keys) : free].copy()
        self._slot_of[handles] = slots
        self.lives[slots] = lives
        self._heap["handle"][live : live + len(keys)] = handles
        self._ledger["live"] += len(keys)
        self._ledger["free"] -= len(keys)
        return slots

    def reindex(self) -> None:
        """Bring every deadline up to date and sort them, which also makes a valid heap."""
        if self._heap_sorted:
            return
        entries = self._heap[: self._ledger["live"]]
        slots = self._slot_of[entries["handle"]]
        entries["due"], entries["serial"] = self.lives["due"][slots], self.lives["serial"][slots]
        entries[:] = entries[np.lexsort((entries["serial"], entries["due"]))]
        self._heap_sorted = True

    def _reserve(self, keys: list[str]) -> Ints:
        """The keys' handles, with room for every one of them to open a slot."""
        self._heap_sorted = False
        if self._ledger["free"] < len(keys):
            self._grow(int((len(self.lives) + len(keys) - self._ledger["free"]) * _GROWTH))
        return np.fromiter(map(self._handles.__getitem__, keys), np.int64, len(keys))

    def _grow(self, capacity: int) -> None:
        before = len(self.lives)
        tables: tuple[NDArray[Any], ...] = (
            *(self.lives, self.recent, self.lasting, self.filters),
            *(self._slot_of, self._free_slots, self._heap, self._closings),
        )
        for table in tables:
            # Resizing in place avoids holding the old and the new table at once.
            table.resize((capacity, *table.shape[1:]), refcheck=False)
        self._free(np.arange(capacity - 1, before - 1, -1))

    def _free(self, slots: Ints) -> None:
        free = self._ledger["free"]
        self._free_slots[free : free + len(slots)] = slots
        self._ledger["free"] += len(slots)
