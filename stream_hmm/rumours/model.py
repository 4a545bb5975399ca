"""The rumour model file: a stance reader, a detector, and classifiers of veracity."""

import base64
import zlib
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from stream_hmm.arrays import Floats
from stream_hmm.hmm import HMM
from stream_hmm.hmm.types import Document, Vector
from stream_hmm.rumours.authors import N_TRAITS
from stream_hmm.rumours.outputs import Verdict
from stream_hmm.rumours.posts import STANCES, Stance
from stream_hmm.rumours.settings import EvidenceKind, Share, TimeBasis
from stream_hmm.rumours.words import BUCKETS
from stream_hmm.stored import ModelFile

CHANNELS = ("stance", "reply_text", "reply_authors")
Rate = Annotated[float, Field(ge=0, le=1)]
Traits = Annotated[Vector, Field(min_length=N_TRAITS, max_length=N_TRAITS)]


class TextHead(Document):
    """A linear score of hashed words. `packed` is a signed byte a bucket, deflated, in base 64."""

    bias: float
    scale: float
    packed: str

    @classmethod
    def of(cls, weights: Floats | None = None, bias: float = 0) -> Self:
        weights = np.zeros(BUCKETS) if weights is None else weights
        scale = float(np.abs(weights).max() / 127) or 1.0
        levels = np.round(weights / scale).astype(np.int8).tobytes()
        return cls(bias=bias, scale=scale, packed=base64.b64encode(zlib.compress(levels)).decode())

    def weights(self) -> Floats:
        levels = zlib.decompressobj().decompress(base64.b64decode(self.packed), BUCKETS + 1)
        return np.frombuffer(levels, np.int8) * np.float64(self.scale)

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            if len(self.weights()) == BUCKETS:
                return self
        except zlib.error:
            pass
        raise ValueError("the packed weights are damaged")


class AuthorHead(Document):
    """A linear score of how far an author's traits lie from `centre`."""

    centre: Traits = (0.0,) * N_TRAITS
    weights: Traits = (0.0,) * N_TRAITS


class StanceHeads(Document):
    """A head for each of `STANCES`, in order. The highest score names the stance."""

    reply: tuple[TextHead, TextHead, TextHead, TextHead]
    source: tuple[TextHead, TextHead, TextHead, TextHead]


class Heads(Document):
    """How far one post's words, and its author, speak for a class."""

    reply_text: TextHead
    source_text: TextHead
    reply_author: AuthorHead
    source_author: AuthorHead
    source_meaning: Vector = ()
    """Weights on the encoder's vector. Their score adds to that of `source_text`."""


class ClassFilter(Document):
    """A hidden Markov model for a class and one for the rest, and what their evidence is worth.

    The log-odds are `prior` plus each kind of evidence times its weight. The evidence of a channel
    is its log-likelihood ratio: at most `limit` a post, and divided by `1 + posts / fade_posts`.
    The score of the source's text levels off, as a hyperbolic tangent, at `source_limit`.
    """

    positive: HMM
    negative: HMM
    stances: tuple[Stance, ...]
    time: TimeBasis
    prior: float
    weights: dict[EvidenceKind, float]
    limit: PositiveFloat | None
    fade_posts: PositiveFloat | None
    source_limit: PositiveFloat | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        forms = [
            {name: (c.symbols, set(c.densities), c.dimension) for name, c in hmm.channels.items()}
            for hmm in (self.positive, self.negative)
        ]
        if forms[0] != forms[1] or not {"stance"} <= set(forms[0]) <= set(CHANNELS):
            raise ValueError(f"both models need the same channels, of {', '.join(CHANNELS)}")
        if forms[0]["stance"][0] != STANCES or any(size > 1 for *_, size in forms[0].values()):
            raise ValueError(f"stances are {', '.join(STANCES)}, and values are single numbers")
        for hmm in (self.positive, self.negative):
            if any(np.min(channel.weights) <= 0 for channel in hmm.channels.values()):
                raise ValueError("every stance must be possible in every state")
        return self


class Classifier(Document):
    """One class against all others."""

    heads: Heads
    filter: ClassFilter


class OperatingPoint(Document):
    """What flagging from `log_odds` up did to training threads that were held out."""

    log_odds: float
    recall: Rate
    false_positive_rate: Rate
    flag_rate: Rate


class Detector(Classifier):
    """Rumours against other threads."""

    base_rate: Share
    """The share of rumours that the log-odds assume."""
    balanced: OperatingPoint
    """The default threshold."""
    curve: Annotated[tuple[OperatingPoint, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if np.any(np.diff([point.log_odds for point in self.curve]) < 0):
            raise ValueError("the curve must rise in log_odds")
        return self


class VeracityModel(Document):
    """Three classes have a classifier each. Two share one, which speaks for the first."""

    classes: tuple[Verdict, ...]
    classifiers: tuple[Classifier, ...]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (len(set(self.classes)), len(self.classifiers)) not in ((2, 1), (3, 3)):
            raise ValueError("two classes need one classifier, and three need three")
        return self


class EncoderStamp(Document):
    """The encoder that a model was trained with."""

    name: str
    signature: Vector


class RumourModel(ModelFile):
    monitor: Literal["rumours"] = "rumours"
    format_version: Literal[1] = 1
    encoder: EncoderStamp | None = None
    detector: Detector
    veracity: VeracityModel | None
    stance: StanceHeads

    @classmethod
    def bundled(cls, *, encoder: bool = False) -> "RumourModel":
        """The model inside the package, or its twin for the all-MiniLM-L6-v2 encoder."""
        return _bundled("model-encoder.json" if encoder else "model.json")

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    @property
    def classifiers(self) -> tuple[Classifier, ...]:
        """The detector, then the classifiers of veracity."""
        return (self.detector, *(self.veracity.classifiers if self.veracity else ()))

    @model_validator(mode="after")
    def _check(self) -> Self:
        size = len(self.encoder.signature) if self.encoder else 0
        if any(len(each.heads.source_meaning) not in (0, size) for each in self.classifiers):
            raise ValueError("source_meaning does not fit the encoder")
        return self


@cache
def _bundled(name: str) -> RumourModel:
    return RumourModel.load(Path(__file__).with_name(name))
