"""`stream-hmm simulate` and `stream-hmm inspect`."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from stream_hmm import hmm
from stream_hmm.cli import main
from stream_hmm.custom.model import CustomModel
from stream_hmm.search.model import SearchModel
from stream_hmm.studies.diagram import draw
from stream_hmm.studies.simulation import simulate
from stream_hmm.studies.what_if import Changes, changed, compare_waits
from tests.custom.logs import chain, two_classes


def invoke(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)


@pytest.fixture
def custom(tmp_path):
    two_classes().save(tmp_path / "model.json")
    toml = 'monitor = "custom"\nmodel = "model.json"\ncustom.numbers.pupil = "gaussian"'
    (tmp_path / "monitor.toml").write_text(toml)
    return tmp_path / "monitor.toml"


@pytest.mark.parametrize("monitor", ["custom", "search", "rumours"])
def test_a_simulated_log_is_seeded_and_replays_whole(monitor, custom, tmp_path):
    monitor = custom if monitor == "custom" else monitor
    logs = [invoke("simulate", monitor, "--count", 5, "--seed", seed).stdout for seed in (1, 1, 2)]
    assert logs[0] == logs[1] != logs[2]
    events = [json.loads(line) for line in logs[0].splitlines()]
    keys = {event.get("session_id") or event["thread_id"] for event in events}
    assert len(keys) == 5
    assert all(key.startswith("simulated-") for key in keys)
    (tmp_path / "log.jsonl").write_text(logs[0])
    assert f"{len(events):,} processed" in invoke("replay", monitor, tmp_path / "log.jsonl").stderr


def test_one_session_can_be_drawn_from_many_classes():
    assert simulate(two_classes(), 1, seed=0, length=3)["label"].n_unique() == 1


def first_waits(model, symbol, **options):
    """From each simulated session's start to its next `symbol`, where one comes."""
    events = simulate(model, 6000, seed=0, **options)
    arrival = pl.col("timestamp").slice(1).filter(pl.col("action").slice(1) == symbol).first()
    waits = events.group_by("session_id").agg(wait=arrival - pl.col("timestamp").first())["wait"]
    return waits.drop_nulls().dt.total_milliseconds().to_numpy() / 1000


@pytest.mark.parametrize(
    ("model", "changes", "symbol", "options"),
    [
        (
            lambda: CustomModel(hmm=chain()),
            Changes([("early", "late", 0.6)], [("b", 0.5)]),
            "c",
            {"length": 80},
        ),
        (SearchModel.bundled, Changes([("abstract", "mark", 0.8)], [("query", 0.5)]), "mark", {}),
    ],
)
def test_what_if_foretells_the_waits_in_simulated_sessions(model, changes, symbol, options):
    before, after = model(), changed(model(), changes)
    row = compare_waits(before, after, symbol).rows[0]
    assert row["after"] < 0.8 * row["before"]
    for each, expected in ((before, row["before"]), (after, row["after"])):
        waits = first_waits(each, symbol, **options)
        assert waits.mean() == pytest.approx(expected, abs=4 * waits.std() / np.sqrt(len(waits)))


def test_a_changed_transition_keeps_the_other_proportions():
    channel = hmm.Channel(symbols=["a", "b", "c"], weights=np.eye(3))
    rows = [[0.2, 0.2, 0.6], [0, 0, 1], [1, 0, 0]]
    model = hmm.HMM(
        states=["x", "y", "z"], start=[1, 0, 0], transition=rows, channels={"action": channel}
    )
    new = changed(CustomModel(hmm=model), Changes([("x", "a", 0.6), ("b", "x", 0.5)]))
    np.testing.assert_allclose(new.hmm.transition, [[0.6, 0.1, 0.3], [0.5, 0, 0.5], [1, 0, 0]])


@pytest.mark.parametrize(
    "density",
    [hmm.Exponential(rate=2), hmm.Gamma(shape=2), hmm.LogNormal(), hmm.Gaussian(mean=5)],
)
def test_slower_actions_stretch_the_wait_alike(density):
    action = hmm.Channel(
        symbols=["a", "mark"], weights=[[0.75, 0.25]], densities={"a": density, "mark": density}
    )
    model = CustomModel(
        hmm=hmm.HMM(states=["s"], start=[1], transition=[[1]], channels={"action": action})
    )
    row = compare_waits(model, changed(model, Changes(durations=[("s", 3)])), None).rows[0]
    assert (row["before"], row["after"]) == pytest.approx(
        (4 * density.mean, 12 * density.mean), abs=0.001
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["search", "--transition", "clik", "mark", 0.5], "'clik' names no state"),
        (["search", "--duration", "query", "nan"], "nan"),
        (["search", "--length", 5], "for custom models"),
        (["rumours", "--duration", "deny", 2], "no mark to wait for"),
        (["absent.json"], "cannot read the model"),
    ],
)
def test_a_question_that_has_no_answer_is_refused(arguments, cause):
    result = invoke("simulate", *arguments)
    assert result.exit_code
    assert cause in result.stderr


def test_inspect_gives_the_models_own_numbers(custom):
    tables = json.loads(invoke("inspect", custom, "--json").stdout)
    assert tables["classes"][0] == {"class": "steady", "share": 0.7}
    assert tables["restless.transitions"][1] == {"from \\ to": "early", "early": 0.2, "late": 0.8}
    assert tables["steady.emissions"][1] == {
        "state \\ symbol": "late",
        "a": 0.1,
        "b": 0.2,
        "c": 0.7,
    }


def test_a_drawing_has_each_state_likely_move_and_emission():
    svg = ElementTree.fromstring(draw({"": chain(0.97).replace(states=["<a>", "b&c"])}))
    assert len(svg.findall(".//{*}circle")) == 2
    assert len(svg.findall(".//{*}polygon")) == 4
    assert {"<a>", "b&c", "0.97", "0.03", "0.70", "start 0.90", "1.1 s"} <= set(svg.itertext())


def test_inspect_and_simulate_need_no_extra(tmp_path):
    script = """
import sys
sys.modules["matplotlib"] = sys.modules["statsmodels"] = None
from stream_hmm.cli import main
for name in ("search", "rumours"):
    main(["inspect", name, "--svg", f"{name}.svg"], standalone_mode=False)
main(["simulate", "search", "--duration", "query", "2"])
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True
    )
    assert b"Transitions: not rumour" in done.stdout
    assert b"Expected seconds to the next mark" in done.stdout
    assert ElementTree.parse(tmp_path / "rumours.svg").findall(".//{*}circle")
