"""Invented threads, in which words, stances, pace and authors all tell the classes apart."""

from datetime import UTC, datetime, timedelta

import numpy as np

from stream_hmm.rumours.monitor import RumourMonitor
from stream_hmm.rumours.posts import POST_SCHEMA, STANCES, VERACITIES
from stream_hmm.rumours.settings import RumourSettings

START = datetime(2020, 1, 1, tzinfo=UTC)
CLAIM = "BREAKING: Police confirm two hostages held at the harbour, gunman reportedly armed"
CHAT = "So proud of our little bakery. Thank you all for the love!"
_WORDS = {True: ("zorp", "blick", "vunt"), False: ("mell", "tavo", "quin")}
_REPLIES = ("yes agreed", "no fake", "really ? how", "nice weather")
_STANCE_SHARES = {
    "true": (0.8, 0.02, 0.08, 0.1),
    "false": (0.05, 0.8, 0.05, 0.1),
    "unverified": (0.05, 0.05, 0.8, 0.1),
    None: (0.1, 0.05, 0.05, 0.8),
}


def thread(name, source, replies=("Source?", "Is this confirmed?", "Wow", "Police say so")):
    """A source post and its replies, a minute apart."""
    return [
        {
            "thread_id": name,
            "id": f"{name}-{n}" if n else name,
            "parent_id": name if n else None,
            "created_at": START + timedelta(minutes=n),
            "text": text,
        }
        for n, text in enumerate([source, *replies])
    ]


def labelled_posts(count=90, seed=0, events=3, rumour_every=2):
    rng, posts = np.random.default_rng(seed), []
    for index in range(count):
        rumour = index % rumour_every == 0
        veracity = VERACITIES[rng.integers(3)] if rumour else None
        stances = rng.choice(4, rng.integers(5, 12), p=_STANCE_SHARES[veracity])
        source = " ".join(rng.choice(_WORDS[rumour] * 4 + _WORDS[not rumour], 6))
        time = START + timedelta(hours=index)
        replies = [_REPLIES[stance] for stance in stances]
        for post, stance in zip(thread(f"t{index}", source, replies), [0, *stances], strict=True):
            time += timedelta(seconds=int(rng.exponential(30 if rumour else 90)))
            user = {"followers": int(rng.lognormal(7 if rumour else 5)), "verified": False}
            labels = {"is_rumour": rumour, "veracity": veracity, "event": f"e{index % events}"}
            posts.append(
                post | {"created_at": time, "stance": STANCES[stance], "user": user} | labels
            )
    return sorted(posts, key=lambda post: post["created_at"])


def frame(posts):
    return POST_SCHEMA.frame(posts, labels=True)


def outputs(posts, model=None, **settings):
    monitor = RumourMonitor(model, RumourSettings(**settings))
    return [*monitor.process_many(posts), *(row for rows in monitor.finish() for row in rows)]


def of_type(name, said):
    return [output for output in said if output["type"] == f"rumour.{name}"]
