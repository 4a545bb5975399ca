import random

import pytest

from stream_hmm.errors import InputError
from tests.stream.contract import check_contract, moved, parse, run
from tests.stream.tally import Tally

START = 1_700_000_000
YEAR = 365 * 86_400


def entry(key, second, id_=None, value=1.0):
    return {"key": key, "id": id_ or f"{key}@{second}", "time": START + second, "value": value}


def traffic(seed, count=400, disorder=0):
    """Keys that come and go, with pauses both shorter and longer than a timeout of 60 s."""
    draw = random.Random(seed)
    events, second = [], 0
    for index in range(count):
        second += draw.choice([0, 1, 1, 2, 3, 3, 70 if draw.random() < 0.1 else 0])
        key = f"k{index // 25 + draw.randrange(6)}"
        time = second + index / 1024 - draw.randint(0, disorder)
        events.append(entry(key, time, f"e{index}", draw.random()))
    return events


def replay(events, **settings):
    monitor = Tally(idle_timeout_s=60, **settings)
    return parse(run(monitor, monitor.schema.frame(events)))


def by_key(outputs, leave_out=None):
    keys = {output["key"] for output in outputs} - {leave_out}
    return {key: [output for output in outputs if output["key"] == key] for key in keys}


@pytest.mark.parametrize("max_live_keys", [1, 4, 1000])
@pytest.mark.parametrize("disorder", [0, 100])
def test_outputs_do_not_depend_on_batches_or_restarts(max_live_keys, disorder):
    events = traffic(max_live_keys, 200, disorder)
    check_contract(lambda: Tally(idle_timeout_s=60, max_live_keys=max_live_keys), events)


@pytest.mark.parametrize("seed", range(10))
def test_a_sorted_log_is_cut_into_lives_exactly_at_its_idle_gaps(seed):
    events = traffic(seed)
    lives = {}
    for event in events:
        own = lives.setdefault(event["key"], [])
        if not own or event["time"] - own[-1][-1]["time"] > 60:
            own.append([])
        own[-1].append(event)
    expected = {
        (life[0]["id"], len(life), sum(event["value"] for event in life))
        for own in lives.values()
        for life in own
    }
    closed = [output for output in replay(events) if output["type"] == "tally.closed"]
    assert sorted((o["first_id"], o["n"], o["total"]) for o in closed) == sorted(expected)


def test_keys_that_never_return_leave_while_the_stream_runs():
    monitor = Tally(idle_timeout_s=60)
    run(monitor, monitor.schema.frame(entry(f"k{s}", s) for s in range(5000)), 100, finish=False)
    assert 60 < len(monitor.table) < 80
    assert len(monitor.table.lives) < 300


@pytest.mark.parametrize("at", [0, 150])
@pytest.mark.parametrize("shift", [10 * YEAR, -10 * YEAR])
@pytest.mark.parametrize("strays", [1, 16, 50])
def test_stray_timestamps_leave_other_keys_alone(at, shift, strays):
    events = traffic(1)
    wrong = [entry("stray", shift + index) for index in range(strays)]
    assert by_key(replay(events[:at] + wrong + events[at:]), "stray") == by_key(replay(events))


def test_the_clock_follows_a_gap_of_years():
    later = [entry(f"new{second % 3}", 5 * YEAR + second) for second in range(40)]
    monitor = Tally(idle_timeout_s=60)
    outputs = monitor.process_many([entry("old", 0), *later])
    assert outputs.closed_keys == ["old"]
    assert sorted(monitor.table.keys()) == ["new0", "new1", "new2"]


def test_a_key_that_hears_only_late_events_stays_open():
    events = [
        entry(key, s + lag) for s in range(300) for key, lag in [("a", 0), ("b", 0), ("c", -YEAR)]
    ]
    closed = [o for o in replay(events) if o["type"] == "tally.closed"]
    assert [o["n"] for o in closed] == [300] * 3


def test_a_late_event_counts_with_a_gap_of_zero():
    outputs = replay([entry("a", 10), entry("a", 4), entry("a", 13)])
    assert [output["gap_s"] for output in outputs[:3]] == [None, 0, 3]
    assert outputs[1]["time"] == "2023-11-14T22:13:24.000000Z"
    assert outputs[1]["id"] == f"tally.entry:a:{(START + 10) * 10**6}:2"


def test_every_event_is_processed_ignored_or_a_duplicate():
    events = [entry("a", 0, "x"), entry("a", 1, "x"), entry("b", 2, "x")]
    events += [entry("a", 3) | {"kind": "noise"}, entry("a", 4) | {"kind": " Entry"}]
    counts = Tally().process_many(events).counts
    assert (counts.processed, counts.duplicate, counts.ignored) == (3, 1, {"other kind": 1})


def test_the_key_idle_for_longest_makes_room_and_is_reported():
    monitor = Tally(max_live_keys=2)
    outputs = monitor.process_many([entry("a", 0), entry("b", 1), entry("a", 2), entry("c", 3)])
    assert outputs.counts.evicted == 1
    assert outputs.frame("tally.closed").select("key", "evicted").rows() == [("b", True)]


def test_a_new_model_keeps_lasting_state_and_restarts_the_filter():
    old = Tally(weight=1)
    old.process_one(entry("a", 0, "first", 5))
    new = moved(old, Tally(weight=10))
    assert new.process_one(entry("a", 0, "first")) == []
    [output] = new.process_one(entry("a", 1, value=2))
    [[closed]] = new.finish()
    assert (output["n"], output["weighted"]) == (2, 20)
    assert (closed["total"], closed["first_id"]) == (7, "first")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda record: b"\x09" + record[1:], "has format 9"),
        (lambda record: record[:1] + b"s" + record[2:], "another kind of monitor"),
        (lambda record: record[:20], "cut short"),
        (lambda record: record[:-10], "damaged"),
    ],
)
def test_damaged_state_is_refused_by_key(damage, cause):
    saved = Tally()
    saved.process_one(entry("a", 0))
    [record] = saved.snapshots.save_keys(["a"])
    with pytest.raises(InputError, match=f"key 'a' .*{cause}"):
        Tally().snapshots.restore(saved.snapshots.save_clock(), [("a", damage(record))])


def test_a_bad_event_names_its_place_and_changes_nothing():
    monitor = Tally()
    with pytest.raises(InputError, match="event 1: time"):
        monitor.process_many([entry("a", 0), entry("a", 1) | {"time": "soon"}])
    assert len(monitor.table) == 0
