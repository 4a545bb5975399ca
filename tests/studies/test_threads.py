"""The restart search on stances."""

import pytest

from stream_hmm import hmm
from stream_hmm.config.loading import load_config
from stream_hmm.config.monitors import monitor_factory
from stream_hmm.rumours.posts import STANCES
from stream_hmm.studies.folder import write_study
from stream_hmm.studies.study import run_study
from tests.custom.logs import drawn_log


def threads(stay, is_rumour):
    stances = hmm.Channel(symbols=STANCES, weights=[[0.7, 0.1, 0.1, 0.1], [0.1, 0.4, 0.4, 0.1]])
    moves = [[stay, 1 - stay], [1 - stay, stay]]
    model = hmm.HMM(
        states=["x", "y"], start=[0.5, 0.5], transition=moves, channels={"action": stances}
    )
    return [
        {
            "thread_id": e["session_id"],
            "id": str(number),
            "created_at": e["timestamp"],
            "stance": e["action"],
            "is_rumour": is_rumour,
            "event": f"event-{int(e['session_id'][1:]) % 3}",
        }
        for number, e in enumerate(drawn_log(model, 45, prefix="nr"[is_rumour]))
    ]


def test_the_chosen_pair_of_models_runs_as_a_rumour_monitor(tmp_path):
    table = {"min_states": 1, "max_states": 3, "test_users": ["event-0"]}
    config = load_config("rumours", settings={"training": {"restarts": 8}}, study=table)
    posts = threads(0.9, True) + threads(0.1, False)
    schema = config.settings.event_schema()
    study = run_study(
        config, schema.frame(posts, labels=True).sort("created_at", maintain_order=True)
    )
    (part,) = study.parts
    assert "BIC chooses 2 states." in part.findings
    rumour = part.tables["test classes"].rows[-1]
    assert (rumour["label"], rumour["sessions"]) == ("rumour", 15)
    assert rumour["auc"] > 0.9

    live = load_config(write_study(study, tmp_path)[0], settings={"emit": "all"})
    last = (
        monitor_factory(live)().process_many(posts[:40]).frame("rumour.score").row(-1, named=True)
    )
    pair = part.model.detector.filter
    stances = [post["stance"] for post in posts[:40]]
    ratio = hmm.log_likelihood(pair.positive, stances) - hmm.log_likelihood(pair.negative, stances)
    assert last["log_odds"] == pytest.approx(ratio[0], abs=1e-5)
    assert last["log_odds"] > 0
