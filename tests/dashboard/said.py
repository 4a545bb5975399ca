"""Outputs written out by hand, so that these tests do not depend on a fitted model."""

import json

from stream_hmm.config.loading import load_config
from stream_hmm.runtime.dashboard.panel import Panel

MODEL = "0123456789abcdef"
LIKELIHOODS = {"rumour": -3.0, "non_rumour": -4.0}
STANCES = ("support", "query", "deny", "comment", "query")


def configure(folder, monitor="rumours", **dashboard):
    settings = {"port": 0, "verdicts": folder / "verdicts.sqlite", "audit_share": 1}
    return load_config(monitor, dashboard=settings | dashboard)


async def fed(config, *outputs):
    panel = Panel(config)
    await panel.take([json.dumps(output) for output in outputs])
    return panel


def output(kind, key, n, **fields):
    time = f"2024-05-01T12:{n // 60 % 60:02}:{n % 60:02}.000000Z"
    key_field = "thread_id" if kind.startswith("rumour") else "session_id"
    envelope = {"type": kind, "id": f"{kind}:{key}:0:{n}", key_field: key, "time": time, "n": n}
    return envelope | {"model": MODEL} | fields


def early_posts(p_rumour, text):
    return [
        {"post_id": str(n), "stance": stance, "p_rumour": p_rumour, "added": 0.25, "text": text}
        for n, stance in enumerate(STANCES)
    ]


def flag(key, p_rumour, text="A claim"):
    kinds = ("source_author", "stance", "timing", "reply_text", "reply_authors")
    evidence = {"prior": -0.5, "source_text": 1.25} | dict.fromkeys(kinds, 0.0)
    scores = {"p_rumour": p_rumour, "log_likelihood": LIKELIHOODS, "log_odds": 0.75}
    reasons = {"evidence": evidence, "posts": early_posts(p_rumour, text), "added_later": 0.0}
    return output("rumour.flag", key, 5, threshold=0.4, **scores, **reasons)


def score(key, n, p_rumour):
    post = {"post_id": str(n), "stance": "comment", "text": f"Post {n}", "log_odds": 0.0}
    return output("rumour.score", key, n, p_rumour=p_rumour, log_likelihood=LIKELIHOODS, **post)


def cleared(key):
    return output("rumour.cleared", key, 9, p_rumour=0.1, log_odds=-2.2, log_likelihood=LIKELIHOODS)


def veracity(key):
    chances = {"true": 0.1, "false": 0.7, "unverified": 0.2}
    return output("rumour.veracity", key, 6, veracity="false", p_veracity=chances)


def thread_closed(key, flagged=False, n=5, p_rumour=0.1):
    scores = {"p_rumour": p_rumour, "log_likelihood": LIKELIHOODS, "veracity": None}
    states = {"flagged": flagged, "cleared": False, "evicted": False}
    return output("rumour.closed", key, n, text="Chatter", **scores, **states)


def estimate(key, n, eta_s=40.0, marks=0):
    phase = {"phase": "searching", "p_phase": {"searching": 0.8, "finding": 0.2}}
    etas = {"eta_s": eta_s, "eta_low_s": eta_s / 4, "eta_high_s": eta_s * 2, "eta_mean_s": eta_s}
    rest = {"action": "snippet", "log_likelihood": -1.0, "p_end": 0.1, "query_saves_s": 5.0}
    return output("search.estimate", key, n, marks=marks, **phase, **etas, **rest)


def struggling(key, n, waited_s=600.0):
    fields = {"waited_s": waited_s, "predicted_high_s": 90.0, "query_saves_s": None}
    return output("search.struggling", key, n, phase="searching", **fields)


def session_closed(key, n):
    unknown = dict.fromkeys(["first_mark_s", "log_likelihood", "transition_s", "transition_share"])
    counts = {"duration_s": 60.0, "queries": 1, "marks": 0, "struggles": 1, "evicted": False}
    return output("search.closed", key, n, phase="searching", **unknown, **counts)


def drift():
    envelope = {"type": "model.drift", "id": "d", "time": "2024-05-01T12:00:00Z", "n": 9}
    change = {"signal": "surprise", "expected": 1.0, "observed": 2.0, "message": "It has moved."}
    return envelope | change | {"model": MODEL}
