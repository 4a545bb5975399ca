import io
import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import TypeAdapter

from stream_hmm.config.drift import DriftSettings
from stream_hmm.runtime.drift import DriftWatch
from stream_hmm.runtime.drift_output import ModelDrift
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.outputs import Outputs
from tests.stream.tally import Tally

PLAIN = SimpleNamespace(fingerprint="f" * 16)
FLAGGING = SimpleNamespace(fingerprint="f" * 16, expected_flag_rate=0.2, min_posts=5)


def keys(count, length=20, mean=2.0, seed=0):
    """Surprise (keys, events): each key has its own level, and first events are cheap."""
    rng = np.random.default_rng(seed)
    surprise = rng.normal(mean, 0.4, (count, 1)) + rng.normal(0, 1, (count, length))
    surprise[:, 0] -= 1.5
    return surprise


def watch(surprise, size=10_000, at_once=1, monitor=PLAIN, flags=None, **settings):
    """The alerts where the keys run `at_once` at a time. `flags` has the shape of `surprise`."""
    n = np.broadcast_to(np.arange(1, surprise.shape[1] + 1), surprise.shape)
    flags = np.zeros(surprise.shape, bool) if flags is None else flags
    surprise, n, flags = (
        values.reshape(-1, at_once, n.shape[1]).transpose(0, 2, 1).ravel()
        for values in (surprise, n, flags)
    )
    drift, alerts = DriftWatch(monitor, DriftSettings(**settings)), []
    for start in range(0, len(n), size):
        rows = np.arange(start, min(start + size, len(n)))
        blocks = [SimpleNamespace(type="rumour.flag", position=np.flatnonzero(flags[rows]))]
        outputs = Outputs(blocks, Counts(), (), surprise[rows], n[rows], rows * 1_000_000)
        drift.observe(outputs)
        alerts += [alert for block in outputs.blocks[1:] for alert in block.rows()]
    return alerts


@pytest.mark.parametrize("at_once", [1, 50, 5000])
def test_a_steady_stream_of_correlated_keys_raises_nothing(at_once):
    assert watch(keys(20_000), at_once=at_once) == []


def test_one_very_long_odd_key_is_not_drift():
    drift = DriftWatch(PLAIN, DriftSettings())
    surprise = np.concatenate([keys(500).ravel(), np.full(20_000, 3.0)])
    n = np.concatenate([np.tile(np.arange(1, 21), 500), np.arange(1, 20_001)])
    outputs = Outputs([], Counts(), (), surprise, n, n)
    drift.observe(outputs)
    assert not outputs.blocks


@pytest.mark.parametrize(("mean", "word"), [(3.0, "worse"), (1.0, "better")])
def test_a_shift_is_reported_once_and_soon(mean, word):
    (alert,) = watch(np.vstack([keys(500), keys(2000, mean=mean, seed=1)]))
    TypeAdapter(ModelDrift).validate_python(alert, strict=True)
    assert 10_000 < alert["n"] < 11_500
    assert alert["id"] == f"model.drift:surprise:0:{alert['n']}"
    assert alert["expected"] == pytest.approx(2 - 1.5 / 20, abs=0.1)
    assert alert["observed"] == pytest.approx(mean - 1.5 / 20, abs=0.35)
    assert word in alert["message"]


def test_a_shift_too_small_to_matter_is_left_unsaid():
    surprise = np.vstack([keys(30_000), keys(30_000, mean=2.05, seed=1)])
    assert watch(surprise, min_shift=0)
    assert not watch(surprise, min_shift=0.3)


def test_nan_and_infinity_do_not_blind_it():
    surprise = np.vstack([keys(500), keys(500, mean=3, seed=1)])
    surprise[[0, 100, 200], 3] = np.nan, np.inf, -np.inf
    (alert,) = watch(surprise)
    assert 10_000 < alert["n"] < 12_000


def flags_at(post, rates, threads=2000):
    flags = np.zeros((len(rates) * threads, 20), bool)
    flags[:, post - 1] = np.random.default_rng(0).random(len(flags)) < np.repeat(rates, threads)
    return flags


def test_a_flag_rate_far_from_the_expected_is_reported_once_each_time():
    flags = flags_at(5, [0.2, 0.6, 0.6, 0.2, 0.6, 0.0])
    alerts = watch(keys(len(flags)), monitor=FLAGGING, flags=flags)
    assert [(a["signal"], a["n"] // 40_000, a["observed"] > 0.2) for a in alerts] == [
        ("flag_rate", 1, True),
        ("flag_rate", 4, True),
        ("flag_rate", 5, False),
    ]
    assert {alert["expected"] for alert in alerts} == {0.2}


def test_flags_late_in_long_threads_do_not_count_against_the_rate():
    flags = flags_at(5, [0.2]) | flags_at(15, [0.9])
    assert watch(keys(len(flags)), monitor=FLAGGING, flags=flags) == []


def test_alerts_do_not_depend_on_the_batches():
    surprise = np.vstack([keys(200, mean=mean, seed=mean) for mean in (2, 4, 1)])
    stream = {"monitor": FLAGGING, "flags": flags_at(5, [0.7], len(surprise))}
    whole = watch(surprise, 100_000, **stream)
    assert [alert["signal"] for alert in whole] == ["surprise", "flag_rate", "surprise"]
    assert watch(surprise, 1, **stream) == watch(surprise, 7, **stream) == whole


def test_it_follows_the_event_that_tripped_it_and_changes_no_other_output():
    values = np.vstack([keys(150), keys(100, mean=5, seed=1)]).ravel()
    events = [{"key": i // 20, "id": i, "time": i, "value": v} for i, v in enumerate(values)]
    monitor, written = Tally(), io.BytesIO()
    outputs = monitor.process_many(events)
    before = list(outputs)
    DriftWatch(monitor, DriftSettings()).observe(outputs)
    outputs.write(written)
    after = [json.loads(line) for line in written.getvalue().splitlines()]
    assert after == list(outputs)
    (place,) = [index for index, row in enumerate(after) if row["type"] == "model.drift"]
    assert after[:place] + after[place + 1 :] == before
    assert after[place]["time"] == after[place - 1]["time"]
    assert outputs.lines()["key"][place] is None
    assert outputs.frame("model.drift").to_dicts() == [after[place]]


def test_river_is_not_loaded_before_it_is_needed():
    code = "import sys, stream_hmm.runtime.drift; sys.exit('river' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
