"""The rules of the stream, as checks that any monitor's tests can run on their own events."""

import io
import json

import pytest


def run(monitor, events, size=10_000, finish=True):
    """The JSON Lines that `monitor` writes for a frame of events, in batches of `size`."""
    written = io.BytesIO()
    for batch in events.iter_slices(size):
        monitor.process_frame(batch).write(written)
    for outputs in monitor.finish() if finish else ():
        outputs.write(written)
    return written.getvalue()


def parse(written):
    return [json.loads(line) for line in written.splitlines()]


def moved(source, target):
    """`target`, holding the state that `source` saved."""
    keys = sorted(source.table.keys())
    records = zip(keys, source.snapshots.save_keys(keys), strict=True)
    target.snapshots.restore(source.snapshots.save_clock(), records)
    return target


def check_contract(make_monitor, wire_events):
    """Outputs are the same for any batching, after a restart, and one event at a time."""
    events = make_monitor().schema.frame(wire_events)
    whole = run(make_monitor(), events)
    assert whole
    for size in (1, 7):
        assert run(make_monitor(), events, size) == whole

    for cut in (1, len(events) // 3, len(events) - 1):
        first = make_monitor()
        before = run(first, events[:cut], finish=False)
        assert before + run(moved(first, make_monitor()), events[cut:]) == whole

    monitor = make_monitor()
    rows = [output for event in wire_events for output in monitor.process_one(event)]
    rows += [output for outputs in monitor.finish() for output in outputs]
    assert rows == parse(whole)
    if len({row["id"] for row in rows}) < len(rows):
        pytest.fail("two outputs share an id")
