"""The `[rumours]` table, and `[rumours.training]` within it."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from stream_hmm.rumours.posts import POST_SCHEMA, STANCES, Stance
from stream_hmm.stream.schema import Schema
from stream_hmm.stream.settings import MonitorSettings, Section

EvidenceKind = Literal[
    "source_text", "source_author", "stance", "timing", "reply_text", "reply_authors"
]
EVIDENCE_KINDS: tuple[EvidenceKind, ...] = get_args(EvidenceKind)
SOURCE_KINDS = EVIDENCE_KINDS[:2]
TimeBasis = Literal["since_source", "since_previous"]
Share = Annotated[float, Field(gt=0, lt=1)]


class RumourTraining(Section):
    """What `train` and `evaluate` fit. Scoring follows the model file, not these."""

    evidence: tuple[EvidenceKind, ...] = Field(EVIDENCE_KINDS, min_length=1)
    """The kinds of evidence that count."""
    stances: tuple[Stance, ...] = Field(STANCES, min_length=1)
    """The hidden Markov models skip a post of any other stance."""
    time: TimeBasis = "since_source"
    """From which post a reply's time is counted."""
    time_density: Literal["lognormal", "exponential"] = "lognormal"
    """The density of that time, for each state and stance."""
    normalise_time: bool = False
    """Stretch every thread to one duration. That looks ahead, so only `evaluate` allows it."""
    calibrate: bool = True
    """Off, the log-odds are the plain log-likelihood ratio, as in the thesis."""
    veracity: Literal["three_way", "binary"] = "three_way"
    """`binary` sets true claims against all others."""
    states: int = Field(3, ge=1, le=32)
    """Hidden states in each class's model."""
    restarts: int = Field(1, ge=1)
    """Random starts of Baum-Welch for each model. The likeliest is kept."""
    iterations: int = Field(15, ge=1)
    """The most Baum-Welch iterations from each start."""
    seed: int = Field(0, ge=0)
    """Fixes the random starts."""
    hold_out: Literal["split", "event", "time"] | None = None
    """What `evaluate` tests on. By default, the first of these that the data allows."""
    shortest_thread: int = Field(5, ge=1)
    """`evaluate` scores only threads of at least this many posts."""


class RumourSettings(MonitorSettings):
    idle_timeout_s: float = Field(7 * 86_400, gt=0, le=100 * 365 * 86_400)
    """A thread that is silent for longer than this is closed."""
    min_posts: int = Field(5, ge=1)
    """No thread is flagged before it has this many posts."""
    threshold: Literal["balanced", "high_recall"] | Share = "balanced"
    """One of the model's operating points, or the `p_rumour` at which to flag."""
    precision: Share | None = None
    """In place of `threshold`: flag as much as possible while this share of flags is right."""
    base_rate: Share | None = None
    """The share of your threads that are rumours. By default, that of the training data."""
    flag_rate: float | None = Field(None, ge=0, le=1)
    """The share of threads expected to be flagged at `min_posts`. By default, the model's."""
    late_margin: float = Field(0.25, ge=0)
    """Log-odds added to the threshold after `min_posts`, so that checking again and again does
    not pile up false flags."""
    clear_margin: float = Field(1.0, gt=0)
    """A flagged thread is cleared once it is this far below the threshold, in log-odds."""
    verdict_confidence: float = Field(0.6, ge=0.5, lt=1)
    """The probability that a class of veracity needs to become the verdict. A class that was
    common in training needs more."""
    keep_text: bool = True
    """Whether outputs and saved state hold the start of a post's text."""
    use_given_stance: bool = False
    """Whether a post's own `stance` is used even where it has text."""
    encoder: str | None = Field(None, min_length=1)
    """A sentence encoder for source posts: an ONNX model's name on the hub, or its folder."""
    training: RumourTraining = RumourTraining()

    @model_validator(mode="after")
    def _one_threshold(self) -> Self:
        if self.precision is not None and self.threshold != "balanced":
            raise ValueError("set threshold or precision, not both")
        return self

    def event_schema(self) -> Schema:
        return POST_SCHEMA
