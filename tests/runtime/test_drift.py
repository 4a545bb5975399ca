import io
import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from pydantic import TypeAdapter

from stream_hmm.config.drift import DriftSettings
from stream_hmm.runtime.drift import DriftWatch
from stream_hmm.runtime.drift_cohorts import Cohorts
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


def stream(surprise, apart_s=100, gap_s=1):
    """Each event's surprise, number, time and key's opening, in order of time; and that order."""
    count, length = surprise.shape
    n = np.tile(np.arange(1, length + 1), (count, 1))
    opened = (np.arange(count)[:, None] * apart_s * 1e6 + 0 * n).astype(np.int64)
    time = opened + ((n - 1) * gap_s * 1e6).astype(np.int64)
    order = np.argsort(time, axis=None, kind="stable")
    return [column.ravel()[order] for column in (surprise, n, time, opened)], order


def alerts_on(columns, size=10_000, monitor=PLAIN, flags=None, **settings):
    drift, alerts = DriftWatch(monitor, DriftSettings(**settings)), []
    flags = np.zeros(len(columns[0]), bool) if flags is None else flags
    for start in range(0, len(flags), size):
        rows = slice(start, start + size)
        blocks = [SimpleNamespace(type="rumour.flag", position=np.flatnonzero(flags[rows]))]
        outputs = Outputs(blocks, Counts(), (), *(column[rows] for column in columns))
        drift.observe(outputs)
        alerts += [alert for block in outputs.blocks[1:] for alert in block.rows()]
    return alerts


def watch(surprise, size=10_000, flags=None, **options):
    """The alerts where the keys run one at a time. `flags` has the shape of `surprise`."""
    columns, order = stream(surprise)
    return alerts_on(
        columns, size, flags=None if flags is None else flags.ravel()[order], **options
    )


@pytest.mark.parametrize("apart_s", [3600, 10, 0.3])
def test_a_steady_stream_raises_nothing_though_the_quick_keys_are_heard_first(apart_s):
    surprise = keys(20_000)
    gap_s = 20 * np.exp(3 * (surprise.mean(axis=1, keepdims=True) - 2))
    assert alerts_on(stream(surprise, apart_s, gap_s)[0]) == []


def test_one_very_long_odd_key_is_not_drift():
    (surprise, n, time, opened), _ = stream(keys(500))
    (odd, its_n, its_time, _), _ = stream(np.full((1, 20_000), 9.0), gap_s=0.001)
    odd_key = odd, its_n, its_time + time[5000], np.full(len(odd), time[5000])
    columns = [
        np.insert(a, 5000, b) for a, b in zip((surprise, n, time, opened), odd_key, strict=True)
    ]
    assert alerts_on(columns) == []


def test_a_sample_is_the_early_events_of_keys_that_opened_together():
    gap_s = np.random.default_rng(0).uniform(1, 30, (600, 1))
    columns, _ = stream(keys(600, length=40), apart_s=4, gap_s=gap_s)
    expected = (
        pl.DataFrame(columns, schema=["nats", "n", "time", "opened"])
        .filter(pl.col("n") <= 32, pl.col("time") - pl.col("opened") <= 640e6)
        .group_by(pl.col("opened") // 20_000_000, maintain_order=True)
        .agg(pl.mean("nats"))["nats"]
    )
    found = Cohorts(horizon_s=640).samples(*columns)["nats"]
    assert len(found) > len(expected) - 10
    np.testing.assert_allclose(found, expected[: len(found)])


def test_keys_with_wrong_clocks_do_not_blind_it():
    (surprise, n, time, opened), _ = stream(np.vstack([keys(500), keys(500, mean=3, seed=1)]))
    stray = np.arange(100, 9000, 20)
    time[stray] = opened[stray] = np.random.default_rng(0).integers(-(10**15), 10**15, len(stray))
    (alert,) = alerts_on([surprise, n, time, opened])
    assert 10_000 < alert["n"] < 11_500


@pytest.mark.parametrize(("mean", "word"), [(3.0, "worse"), (1.0, "better")])
def test_a_shift_is_reported_once_and_soon(mean, word):
    (alert,) = watch(np.vstack([keys(500), keys(2000, mean=mean, seed=1)]))
    TypeAdapter(ModelDrift).validate_python(alert, strict=True)
    assert 10_000 < alert["n"] < 11_500
    assert alert["id"] == f"model.drift:surprise:0:{alert['n']}"
    assert alert["expected"] == pytest.approx(2 - 1.5 / 20, abs=0.1)
    assert alert["observed"] == pytest.approx(mean - 1.5 / 20, abs=0.35)
    assert word in alert["message"]


def test_a_shift_that_comes_before_adwin_has_started_is_not_lost():
    (alert,) = watch(np.vstack([keys(24), keys(500, mean=5, seed=1)]), delta=0.3)
    assert alert["n"] < 1500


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


@pytest.mark.parametrize(("rate", "alerts"), [(0.32, 0), (0.42, 1)])
def test_a_rate_near_the_limit_is_reported_only_if_it_is_past_it(rate, alerts):
    flags = flags_at(5, [rate], threads=10_000)  # The limit is 0.385, which some windows pass.
    assert len(watch(keys(len(flags)), monitor=FLAGGING, flags=flags)) == alerts


def test_flags_late_in_long_threads_do_not_count_against_the_rate():
    flags = flags_at(5, [0.2]) | flags_at(15, [0.9])
    assert watch(keys(len(flags)), monitor=FLAGGING, flags=flags) == []


def test_alerts_do_not_depend_on_the_batches():
    surprise = np.vstack([keys(200, mean=mean, seed=mean) for mean in (2, 4, 1)])
    options = {"monitor": FLAGGING, "flags": flags_at(5, [0.7], len(surprise))}
    whole = watch(surprise, 100_000, **options)
    assert [alert["signal"] for alert in whole] == ["flag_rate", "surprise", "surprise"]
    assert watch(surprise, 1, **options) == watch(surprise, 7, **options) == whole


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


def test_a_short_replay_does_not_load_river():
    code = """
import pathlib, sys, stream_hmm
from stream_hmm.runtime.files.replay import Replay, ReplayOptions
sample = pathlib.Path(stream_hmm.__file__).with_name("samples") / "search.jsonl"
Replay(stream_hmm.load_config("search"), [sample], ReplayOptions(drift=True)).run(len)
sys.exit("river" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
