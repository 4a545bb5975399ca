"""The compiled pass that gives each event its key's row, and decides which keys close and when.

A key's name has a handle, and the handle points at the slot (the row of every state table) of the
key's current life. A key that starts afresh moves to a new slot, so the state of its last life can
still be summed up after the whole batch has been filtered.
"""

import numpy as np

from stream_hmm.arrays import Bytes, Ints, Records
from stream_hmm.compiled import compiled, inlined, loop
from stream_hmm.stream.clock import tick
from stream_hmm.stream.deadlines import push, replace_top

NO_SLOT = 0  # Slot 0 is never used, so that a zeroed table means "no key is open".

LIFE = np.dtype(
    [("opened", "<i8"), ("last", "<i8"), ("due", "<i8"), ("serial", "<i8"), ("n", "<i8")]
)
STEP = np.dtype(
    [
        ("slot", "i8"),
        ("n", "i8"),
        ("opened", "i8"),
        ("time", "i8"),
        ("gap_s", "f8"),
        ("age_s", "f8"),
    ]
)
CLOSING = np.dtype([("slot", "i8"), ("handle", "i8"), ("position", "i8"), ("evicted", "?")], True)
LEDGER = np.dtype(
    [("timeout", "i8"), ("max_live", "i8"), ("live", "i8"), ("free", "i8"), ("closed", "i8")]
)


@loop
def admit(
    handles: Ints,
    times: Ints,
    digests: Ints,
    steps: Records,
    closings: Records,
    ledgers: Records,
    clocks: Records,
    slot_of: Ints,
    free_slots: Ints,
    lives: Records,
    recent: Ints,
    heap: Records,
) -> tuple[int, int]:
    """Fill `steps` and `closings`; return how many events repeat an id and how many keys close.

    A repeated event keeps `NO_SLOT` and changes nothing. Positions do not count such events.
    """
    ledger, clock = ledgers[0], clocks[0]
    ledger["closed"] = repeats = 0
    remembered = recent.shape[1]
    for row in range(len(handles)):
        handle, time, position = handles[row], times[row], row - repeats
        slot = slot_of[handle]
        if slot == NO_SLOT:
            while ledger["live"] >= ledger["max_live"]:
                _close_soonest(ledger, closings, slot_of, lives, heap, position, clock["now"])
        elif remembered and _holds(recent, slot, min(lives[slot]["n"], remembered), digests[row]):
            repeats += 1
            continue

        if slot == NO_SLOT or time - lives[slot]["last"] > ledger["timeout"]:
            clock["keys_opened"] += 1
            if slot == NO_SLOT:
                push(heap, ledger["live"], time, clock["keys_opened"], handle)
                ledger["live"] += 1
            else:
                _note_closing(ledger, closings, slot, handle, position, False)
            ledger["free"] -= 1
            slot = slot_of[handle] = free_slots[ledger["free"]]
            lives[slot]["opened"] = lives[slot]["last"] = time
            lives[slot]["serial"] = clock["keys_opened"]

        life = lives[slot]
        if remembered:
            recent[slot, life["n"] % remembered] = digests[row]
        _advance(life, steps[row], slot, time)
        tick(clock, time, life["serial"], life["n"])
        # Counting from the clock too keeps a key open while it hears events that are all late.
        life["due"] = max(life["last"], clock["now"]) + ledger["timeout"]
        while heap[0]["due"] < clock["now"]:
            _close_soonest(ledger, closings, slot_of, lives, heap, position, clock["now"])
    return repeats, ledger["closed"]


@inlined
def _holds(recent: Ints, slot: int, count: int, digest: int) -> bool:
    matches = 0
    for index in range(count):
        matches += recent[slot, index] == digest
    return matches > 0


@inlined
def _advance(life: np.void, step: np.void, slot: int, time: int) -> None:
    step["gap_s"] = max(time - life["last"], 0) / 1e6 if life["n"] else np.nan
    life["last"] = max(life["last"], time)
    life["n"] += 1
    step["slot"] = slot
    step["n"] = life["n"]
    step["opened"] = life["opened"]
    step["time"] = time
    step["age_s"] = (life["last"] - life["opened"]) / 1e6


@inlined
def _note_closing(
    ledger: np.void, closings: Records, slot: int, handle: int, position: int, evicted: bool
) -> None:
    closing = closings[ledger["closed"]]
    closing["slot"] = slot
    closing["handle"] = handle
    closing["position"] = position
    closing["evicted"] = evicted
    ledger["closed"] += 1


@loop
def _close_soonest(
    ledger: np.void,
    closings: Records,
    slot_of: Ints,
    lives: Records,
    heap: Records,
    position: int,
    now: int,
) -> None:
    """Close the key at the top of the heap or, if its entry is out of date, only correct that."""
    handle = heap[0]["handle"]
    life = lives[slot_of[handle]]
    if life["due"] != heap[0]["due"] or life["serial"] != heap[0]["serial"]:
        replace_top(heap, ledger["live"], life["due"], life["serial"], handle)
        return
    _note_closing(ledger, closings, slot_of[handle], handle, position, life["due"] >= now)
    slot_of[handle] = NO_SLOT
    ledger["live"] -= 1
    last = heap[ledger["live"]]
    replace_top(heap, ledger["live"], last["due"], last["serial"], last["handle"])


@compiled
def digest_ids(utf8: Bytes, offsets: Ints) -> Ints:
    """The 64-bit FNV-1a hash of each string. Saved state holds these, so they must not change."""
    digests = np.empty(len(offsets) - 1, np.int64)
    for row in range(len(digests)):
        digest = -3750763034362895579
        for at in range(offsets[row], offsets[row + 1]):
            digest = (digest ^ utf8[at]) * 1099511628211
        digests[row] = digest
    return digests
