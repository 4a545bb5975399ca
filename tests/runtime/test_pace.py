import polars as pl
import pytest

from stream_hmm.runtime import pace


def test_events_come_due_at_a_multiple_of_their_recorded_pace(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(pace.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(pace.time, "sleep", lambda seconds: now.append(now.pop() + seconds))
    seconds = [0, 0, 10, 5, 30, 10**8, 10**8 + 20]
    events = pl.DataFrame({"time": [second * 10**6 for second in seconds]})
    runs = pace.paced(events.iter_slices(3), "time", speed=10)
    arrivals = [now[0] - 100 for run in runs for _ in range(len(run))]
    assert arrivals == pytest.approx([0, 0, 1, 1, 3, 63, 65])
