"""A decoder's parents and sessions as a series of entries: one full copy, and the changes since."""

from typing import NamedTuple

from stream_hmm.formats.decoder import Decoder

_ENTRY_COST = 200
_SMALL_BYTES = 1 << 18


class Entry(NamedTuple):
    step: int
    """Step 0 is a full copy, which replaces all earlier entries."""
    state: bytes
    """For `Decoder.apply`, in the order of the steps."""


class Journal:
    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._step = self._room = 0

    def next_entry(self) -> Entry | None:
        """What to commit with the events decoded since the last call, if anything."""
        if not (state := self._decoder.changes()):
            return None
        self._step += 1
        self._room -= len(state) + _ENTRY_COST
        if self._room < 0:
            # A copy is due once the changes outweigh it, so copies cost no more than changes do.
            state = self._decoder.save()
            self._step, self._room = 0, max(len(state), _SMALL_BYTES)
        return Entry(self._step, state)
