"""What the rumour monitor says."""

from typing import Literal, get_args

from typing_extensions import TypedDict

from stream_hmm.rumours.posts import Stance
from stream_hmm.stream.outputs import ClosedEnvelope, Envelope

Verdict = Literal["true", "false", "unverified", "not_true"]
"""`not_true` is the second class of a binary model, which holds false and unverified claims."""
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


class ClassLikelihoods(TypedDict):
    """The log-likelihood of the thread so far under each class's hidden Markov model."""

    rumour: float
    non_rumour: float


class Evidence(TypedDict):
    """What each kind of evidence added to the log-odds of a rumour. The parts sum to them."""

    prior: float
    """The log-odds before any post, `base_rate` included."""
    source_text: float
    source_author: float
    stance: float
    timing: float
    reply_text: float
    reply_authors: float


class EarlyPost(TypedDict):
    """One of a thread's first five posts."""

    post_id: str
    stance: Stance | None
    p_rumour: float
    """The thread's probability once this post was counted."""
    added: float
    """What this post added to the log-odds."""
    text: str | None
    """The first 280 characters, unless `keep_text` is off."""


class Scored(TypedDict):
    thread_id: str
    p_rumour: float
    """The probability that the thread spreads an unverified claim, true or not."""
    log_odds: float
    log_likelihood: ClassLikelihoods


class RumourScore(Envelope, Scored):
    """Follows every post, where `emit` is `all`."""

    type: Literal["rumour.score"]
    post_id: str
    stance: Stance | None
    text: str | None


class RumourFlag(Envelope, Scored):
    """The thread has passed the threshold. No thread is flagged twice."""

    type: Literal["rumour.flag"]
    threshold: float
    """The `p_rumour` that it had to reach."""
    evidence: Evidence
    posts: list[EarlyPost]
    added_later: float
    """The rest of `log_odds`, after `evidence.prior` and what each of `posts` added."""


class RumourCleared(Envelope, Scored):
    """A flagged thread has fallen clearly below the threshold."""

    type: Literal["rumour.cleared"]


class RumourVeracity(Envelope):
    """The verdict on a flagged thread has formed or changed."""

    type: Literal["rumour.veracity"]
    thread_id: str
    veracity: Verdict | None
    """Null withdraws an earlier verdict."""
    p_veracity: dict[Verdict, float]
    """The probability of each of the model's classes, given that the thread is a rumour."""


class RumourClosed(ClosedEnvelope):
    """The thread has expired, or the recorded log has ended."""

    type: Literal["rumour.closed"]
    thread_id: str
    p_rumour: float | None
    """Null, like `log_likelihood`'s values, if no post has come since the model changed."""
    log_likelihood: dict[Literal["rumour", "non_rumour"], float | None]
    flagged: bool
    """Whether the thread was ever flagged."""
    cleared: bool
    veracity: Verdict | None
    text: str | None
    """The first 280 characters of the first post, unless `keep_text` is off."""


RumourOutput = RumourScore | RumourFlag | RumourCleared | RumourVeracity | RumourClosed
