"""Small models, and simulated logs in the wire format."""

from datetime import UTC, datetime, timedelta

import numpy as np

from stream_hmm import hmm
from stream_hmm.custom.model import ClassModel, CustomModel

SYMBOLS = ("a", "b", "c")
EPOCH = datetime(2024, 1, 1, tzinfo=UTC)


def chain(stay=0.8, durations=True, pupil=True):
    densities = {
        symbol: [hmm.LogNormal(mu=code, sigma=0.5), hmm.LogNormal(mu=code - 1, sigma=0.7)]
        for code, symbol in enumerate(SYMBOLS)
    }
    action = hmm.Channel(
        symbols=SYMBOLS,
        weights=[[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]],
        densities=densities if durations else {},
    )
    numeric = {"pupil": hmm.Channel.continuous([hmm.Gaussian(mean=3), hmm.Gaussian(mean=5)])}
    return hmm.HMM(
        states=["early", "late"],
        start=[0.9, 0.1],
        transition=[[stay, 1 - stay], [1 - stay, stay]],
        channels={"action": action} | (numeric if pupil else {}),
    )


def two_classes(**options):
    return CustomModel(
        classes={
            "steady": ClassModel(share=0.7, hmm=chain(0.9, **options)),
            "restless": ClassModel(share=0.3, hmm=chain(0.2, **options)),
        }
    )


def event(seconds, action=None, session="s", **fields):
    timestamp = (EPOCH + timedelta(seconds=float(seconds))).isoformat()
    return {"session_id": session, "timestamp": timestamp, "action": action, **fields}


def untidy_log(count=150, seed=0):
    """Interleaved sessions with repeats, unknown actions, missing values and one long pause."""
    rng = np.random.default_rng(seed)
    times = rng.integers(0, 4, count).cumsum() + 5000 * (np.arange(count) > count * 0.7)
    return [
        event(
            time,
            str(rng.choice(["a", "a", "b", "c", "C ", "other"])),
            f"s{rng.integers(4)}",
            duration=float(rng.lognormal()) if rng.random() < 0.6 else None,
            pupil=float(rng.normal(4)) if rng.random() < 0.8 else None,
        )
        for time in times
    ]


def drawn_log(model, sessions, length=40, seed=0, prefix="s", **fields):
    """Sessions of a discrete model, two for each user."""
    codes = hmm.sample(model, [length] * sessions, seed).observations["action"]
    symbols = model.channels["action"].symbols
    return [
        event(step, symbols[code], f"{prefix}{number}", user=f"{prefix}{number // 2}", **fields)
        for number, session in enumerate(codes.reshape(sessions, length))
        for step, code in enumerate(session)
    ]


def frame(settings, wire_events):
    events = settings.event_schema().frame(wire_events, labels=True)
    return events.sort("timestamp", maintain_order=True)
