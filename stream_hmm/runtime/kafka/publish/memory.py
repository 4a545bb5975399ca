"""Keeps a decoder's parents and sessions in a ledger: one full copy, and the changes since."""

from itertools import groupby

from stream_hmm.formats.decoder import Decoder
from stream_hmm.runtime.kafka.publish.ledger import Ledger

_PREFIX = "memory/"
_ENTRY_COST = 200
_SMALL_BYTES = 1 << 18


class Memory:
    """Entries are named `memory/STEP/PART`, and step 0 is the full copy."""

    def __init__(self, ledger: Ledger, decoder: Decoder) -> None:
        self._ledger, self._decoder = ledger, decoder
        self._steps = self._room = 0
        for _, names in groupby(self._names(), lambda name: name.rpartition("/")[0]):
            decoder.apply(b"".join(ledger.entries[name] for name in names))

    def changes(self) -> dict[str, bytes | None]:
        """What to commit with the events decoded since the last call."""
        state, stale = self._decoder.changes(), []
        if not state:
            return {}
        self._room -= len(state) + _ENTRY_COST
        if self._room < 0:
            # A copy is due once the changes outweigh it, so copies cost no more than changes do.
            state, stale = self._decoder.save(), self._names()
            self._steps, self._room = 0, max(len(state), _SMALL_BYTES)
        size, step = self._ledger.max_entry_bytes, f"{_PREFIX}{self._steps:09}"
        self._steps += 1
        parts = {f"{step}/{at:012}": state[at : at + size] for at in range(0, len(state), size)}
        return dict.fromkeys(stale) | parts

    def _names(self) -> list[str]:
        return sorted(name for name in self._ledger.entries if name.startswith(_PREFIX))
