"""Keeps a decoder's journal in a ledger."""

from itertools import groupby

from stream_hmm.formats.decoder import Decoder
from stream_hmm.formats.journal import Journal
from stream_hmm.runtime.kafka.publish.ledger import Ledger

_PREFIX = "memory/"


class Memory:
    """Entries are named `memory/STEP/PART`."""

    def __init__(self, ledger: Ledger, decoder: Decoder) -> None:
        self._ledger, self._journal = ledger, Journal(decoder)
        for _, names in groupby(self._names(), lambda name: name.rpartition("/")[0]):
            decoder.apply(b"".join(ledger.entries[name] for name in names))

    def changes(self) -> dict[str, bytes | None]:
        """What to commit with the events decoded since the last call."""
        if not (entry := self._journal.next_entry()):
            return {}
        size, state = self._ledger.max_entry_bytes, entry.state
        parts = {
            f"{_PREFIX}{entry.step:09}/{at:012}": state[at : at + size]
            for at in range(0, len(state), size)
        }
        return dict.fromkeys([] if entry.step else self._names()) | parts

    def _names(self) -> list[str]:
        return sorted(name for name in self._ledger.entries if name.startswith(_PREFIX))
