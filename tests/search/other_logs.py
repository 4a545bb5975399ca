"""Default training on logs unlike the lab studies, beside the per-action median.

Run as `python -m tests.search.other_logs $DATA [NAME...]`.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from stream_hmm import SearchSettings, load_config, read_events
from stream_hmm.search.evaluation import evaluate
from tests.search.logs import click_log, phased_log

CONFIGS = Path(__file__).parents[2] / "configs"
NINETY_MINUTES_US = 5_400_000_000
AGE = pl.col("timestamp") - pl.col("timestamp").min().over("session_id")
DEFAULT = SearchSettings()
PATIENT = SearchSettings(idle_timeout_s=20_000)
DWELL = SearchSettings(mark_after_dwell_s=30, actions={"abstract": "click"})


def public_log(data, name):
    config = load_config(str(CONFIGS / f"{name}.toml"))
    action = pl.col("action").str.to_lowercase()
    mapped = action.replace_strict(config.settings.action_by_name(), default=None)
    events = read_events(config, data / "search" / f"{name}.jsonl.gz")
    return events.select("session_id", "user", "timestamp", action=mapped).drop_nulls("action")


def joined(events):
    """Sessions in random order, end to end and 5 s apart, until 90 minutes are full."""
    sessions = events.with_columns(timestamp=AGE).partition_by("session_id")
    parts, count, time = [], 0, 0
    for index in np.random.default_rng(0).permutation(len(sessions)):
        name, later = pl.lit(f"s{count}"), pl.col("timestamp") + time
        parts.append(sessions[index].select(later, "action", session_id=name))
        time = parts[-1]["timestamp"].max() + 5_000_000
        if time > NINETY_MINUTES_US:
            count, time = count + 1, 0
    return pl.concat(parts)


def slowed(events):
    """Every gap stretched alike, so that the mean session lasts 90 minutes."""
    mean = events.with_columns(age=AGE).group_by("session_id").agg(pl.max("age"))["age"].mean()
    return events.with_columns(timestamp=(AGE * (NINETY_MINUTES_US / mean)).cast(pl.Int64))


def twenty(events, seed):
    names = events["session_id"].unique().sort().to_numpy()
    chosen = np.random.default_rng(seed).choice(names, 20, replace=False)
    return events.filter(pl.col("session_id").is_in(chosen.tolist()))


def as_clicks(events):
    """Queries and abstracts alone, with a new session at each query."""
    part = (pl.col("action") == "query").cum_sum().over("session_id")
    kept = events.filter(pl.col("action").is_in(["query", "abstract"]))
    return kept.with_columns(session_id=pl.format("{}-{}", "session_id", part))


def logs(data):
    endless = phased_log(16, end=0.0003, change=0.05)
    yield "long simulated", endless.filter(AGE < NINETY_MINUTES_US), PATIENT
    yield "clicks simulated", click_log(3000), DWELL
    for name in ("lisp", "pathak2024"):
        events = public_log(data, name)
        yield f"joined {name}", joined(events), PATIENT
        yield f"slowed {name}", slowed(events), PATIENT
        yield f"no-snippets {name}", events.filter(pl.col("action") != "snippet"), DEFAULT
        yield f"clicks {name}", as_clicks(events), DWELL
        for seed in range(3):
            yield f"twenty {name} {seed}", twenty(events, seed), DEFAULT


def main(data, *names):
    for name, events, settings in logs(Path(data)):
        if not names or any(part in name for part in names):
            rows = evaluate(events, settings).tables["time_to_mark"].rows
            own, usual = (r for r in rows if r["method"] in ("monitor", "per-action median"))
            print(
                f"{name}: {events['session_id'].n_unique()} sessions, error {own['error']:.3f} "
                f"against {usual['error']:.3f} ({own['error'] / usual['error'] - 1:+.1%}), "
                f"coverage {own['coverage']:.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
