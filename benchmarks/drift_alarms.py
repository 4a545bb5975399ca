"""False alarms and delays of `model.drift` on the public data sets. See docs/drift.md."""

from pathlib import Path

import numpy as np
import polars as pl
from river.drift import ADWIN

from benchmarks.harness import DATA
from stream_hmm import load_config, monitor_factory, read_events, train
from stream_hmm.cli.console import show_report
from stream_hmm.runtime.drift import DriftWatch
from stream_hmm.stream.report import Report, Table

SEEDS = range(200, 220)
APART_S = {"one at a time": 30 * 86_400, "a minute apart": 60, "a second apart": 1}
"""The time between one key's start and the next."""


class Log:
    """A data set whose keys can be dealt out in any order, each keeping its own gaps."""

    def __init__(self, config, events):
        self.config, self.schema = config, config.settings.event_schema()
        key, time = self.schema.key, self.schema.time
        # An account's creation moves with its post, or authors would age along the stream.
        self.times = pl.col(field.name for field in self.schema.fields if field.kind == "time")
        self.events = events.with_columns(self.times - pl.col(time).min().over(key))
        self.keys = events[key].unique(maintain_order=True)

    def where(self, condition):
        return Log(self.config, self.events.filter(condition))

    def shuffled(self, seed, apart_s, start=0):
        """The events, with the first key starting in the `start`th place."""
        key = self.schema.key
        places = start + np.random.default_rng(seed).permutation(len(self.keys))
        starts = pl.col(key).replace_strict(self.keys, pl.Series(places * apart_s * 10**6))
        return self.events.with_columns(self.times + starts, pl.col(key) + f"@{start}")


def watch(monitor, config, *parts):
    outputs = monitor.process_frame(pl.concat(parts).sort(monitor.schema.time, maintain_order=True))
    DriftWatch(monitor, config.drift).observe(outputs)
    return outputs, [alert for b in outputs.blocks if b.type == "model.drift" for alert in b.rows()]


def plain_adwin_alarms(surprise):
    adwin = ADWIN()
    return sum(adwin.update(nats) or adwin.drift_detected for nats in surprise.tolist())


def false_alarms(name, log, make_monitor):
    for order, apart_s in APART_S.items():
        runs = [watch(make_monitor(), log.config, log.shuffled(seed, apart_s)) for seed in SEEDS]
        signals = [alert["signal"] for _, alerts in runs for alert in alerts]
        yield {
            "data": name,
            "keys": order,
            "events": sum(len(outputs.n) for outputs, _ in runs),
            "surprise": signals.count("surprise"),
            "flag_rate": signals.count("flag_rate"),
            "ADWIN on every event": sum(plain_adwin_alarms(o.surprise) for o, _ in runs),
        }


def delay(name, before, after, make_monitor, signal="surprise", order="one at a time"):
    """How long after the change the first alert comes."""
    apart_s, events, keys = APART_S[order], [], []
    for seed in SEEDS:
        first = before.shuffled(seed, apart_s)
        second = after.shuffled(seed, apart_s, start=len(before.keys))
        outputs, alerts = watch(make_monitor(), before.config, first, second)
        change = np.searchsorted(outputs.time, second[after.schema.time].min())
        if late := [a["n"] for a in alerts if a["signal"] == signal and a["n"] > change]:
            events.append(late[0] - change)
            keys.append(int((outputs.n[change : late[0]] == 1).sum()))
    return {
        "change": name,
        "keys": order,
        "signal": signal,
        "found": f"{len(keys)} of {len(SEEDS)}",
        "median events": int(np.median(events)) if keys else None,
        "median keys": int(np.median(keys)) if keys else None,
        "most keys": max(keys, default=None),
        "keys after the change": len(after.keys),
    }


def search_logs():
    config = load_config(Path(__file__).parents[1] / "configs" / "lab-studies.toml")
    # Only pathak2024 states durations, which would give the change away.
    no_duration = pl.lit(None, pl.Float64).alias("duration")
    return [
        Log(config, read_events(config, DATA / "search" / name).with_columns(no_duration))
        for name in ("pathak2024.jsonl.gz", "lisp.jsonl.gz")
    ]


def trained_on(log):
    model, _ = train(log.config, log.shuffled(0, APART_S["a minute apart"]).sort(log.schema.time))
    monitor_type = type(monitor_factory(log.config)())
    return lambda: monitor_type(model, log.config.settings)


def measure():
    pathak, lisp = search_logs()
    on_pathak, on_lisp = trained_on(pathak), trained_on(lisp)
    config = load_config("rumours")
    pheme = Log(config, read_events(config, DATA / "rumours" / "pheme5.jsonl.gz", labels=True))
    rumours = monitor_factory(config)
    only_rumours, others = pheme.where(pl.col("is_rumour")), pheme.where(~pl.col("is_rumour"))
    silence = [
        *false_alarms("pathak2024", pathak, on_pathak),
        *false_alarms("lisp", lisp, on_lisp),
        *false_alarms("pheme5", pheme, rumours),
    ]
    delays = [
        delay("pathak2024 to lisp", pathak, lisp, on_pathak),
        delay("pathak2024 to lisp", pathak, lisp, on_pathak, order="a minute apart"),
        delay("the same, bundled model", pathak, lisp, monitor_factory(pathak.config)),
        delay("lisp to pathak2024", lisp, pathak, on_lisp),
        delay("pheme5 to its rumours alone", pheme, only_rumours, rumours, "flag_rate"),
        delay("pheme5 to its other threads alone", pheme, others, rumours, "flag_rate"),
    ]
    title = f"False alarms in {len(SEEDS)} shuffles"
    return Report({"silence": Table(title, silence), "delays": Table("Delays", delays)})


if __name__ == "__main__":
    show_report(measure())
