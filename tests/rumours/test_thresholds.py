import math
import tomllib

import numpy as np
import pytest
from click.testing import CliRunner
from pydantic import ValidationError
from pydantic_core import to_json

from stream_hmm.cli.threshold import command
from stream_hmm.errors import InputError
from stream_hmm.rumours.budget import Survey
from stream_hmm.rumours.model import RumourModel
from stream_hmm.rumours.monitor import RumourMonitor
from stream_hmm.rumours.settings import RumourSettings
from stream_hmm.rumours.thresholds import balanced_point, trace_curve
from tests.rumours.invented import CLAIM, frame, labelled_posts, of_type, outputs, thread


def monitor(**settings):
    return RumourMonitor(settings=RumourSettings(**settings))


def test_the_balanced_point_lies_midway_between_separate_classes():
    curve = trace_curve(np.array([-3.0, -2, 4, 5]), np.arange(4) > 1, np.ones(4))
    point = balanced_point(curve, 0.5)
    assert (point.log_odds, point.recall, point.false_positive_rate) == (1, 1, 0)
    assert point.flag_rate == 0.5


def test_stricter_settings_raise_the_bar_and_expect_fewer_flags():
    monitors = [monitor(threshold="high_recall"), monitor(), monitor(precision=0.8)]
    assert np.all(np.diff([each.threshold for each in monitors]) > 0)
    assert np.all(np.diff([each.expected_flag_rate for each in monitors]) < 0)
    assert monitor().expected_flag_rate == RumourModel.bundled().detector.balanced.flag_rate


def test_a_base_rate_moves_the_odds_by_bayes_rule():
    assumed = RumourModel.bundled().detector.base_rate
    usual, rare = (
        outputs(thread("t", CLAIM), emit="all", base_rate=rate)[0] for rate in (None, 0.01)
    )
    expected = math.log(0.01 / 0.99 * (1 - assumed) / assumed)
    assert rare["log_odds"] - usual["log_odds"] == pytest.approx(expected, abs=1e-5)
    assert monitor(base_rate=0.01).expected_flag_rate < monitor().expected_flag_rate / 3


def test_a_precision_out_of_reach_is_refused():
    with pytest.raises(InputError, match="out of this model's reach"):
        monitor(precision=0.9, base_rate=0.01)


@pytest.mark.parametrize("settings", [{"threshold": 1}, {"threshold": 0.5, "precision": 0.5}])
def test_senseless_thresholds_are_refused(settings):
    with pytest.raises(ValidationError):
        RumourSettings(**settings)


@pytest.mark.parametrize("base_rate", [None, 0.05])
def test_a_budget_raises_that_many_flags(trained, base_rate):
    posts, settings = labelled_posts(40, seed=2), RumourSettings(base_rate=base_rate)
    survey = Survey(trained, settings, frame(posts).iter_slices(50))
    budget = survey.budget(10)
    flags = of_type(
        "flag", outputs(posts, trained, threshold=budget.threshold, base_rate=base_rate)
    )
    assert len(flags) == budget.flags == 10
    assert budget.flag_rate == sum(flag["n"] == 5 for flag in flags) / 40
    assert survey.hours == pytest.approx(39, abs=0.2)
    for asked, advice in ((0.4, "larger sample"), (40, "fewer")):
        with pytest.raises(InputError, match=advice):
            survey.budget(asked)


def test_the_command_prints_settings_that_meet_the_budget(tmp_path):
    posts = labelled_posts(40, seed=2)
    (tmp_path / "posts.jsonl").write_bytes(b"\n".join(map(to_json, posts)))
    result = CliRunner().invoke(
        command, ["rumours", str(tmp_path / "posts.jsonl"), "--share", "0.1"]
    )
    assert len(of_type("flag", outputs(posts, **tomllib.loads(result.stdout)["rumours"]))) == 4
