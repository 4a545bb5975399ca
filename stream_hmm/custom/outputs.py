"""What a custom monitor says: states under a model without classes, labels under one with."""

from typing import Literal

from stream_hmm.stream.outputs import ClosedEnvelope, Envelope


class _Observed(Envelope):
    session_id: str
    symbol: str
    """The symbol that this event was read as."""
    next_action: str
    """The likeliest next symbol."""
    p_next: dict[str, float]
    """The probability of each symbol coming next, given that one comes."""


class _InState(_Observed):
    state: str
    """The likeliest state, given the session so far."""
    p_state: dict[str, float]
    log_likelihood: float
    """Of the session so far."""


class _InClass(_Observed):
    label: str
    """The likeliest class, given the session so far."""
    p_label: dict[str, float]
    log_likelihood: dict[str, float]
    """Of the session so far, under each class's model."""


class CustomEstimate(_InState):
    """Follows every observation."""

    type: Literal["custom.estimate"]


class CustomStateChange(_InState):
    """The likeliest state is another than before."""

    type: Literal["custom.state_change"]


class CustomScore(_InClass):
    """Follows every observation."""

    type: Literal["custom.score"]


class CustomLabelChange(_InClass):
    """The likeliest class forms, or is another than before."""

    type: Literal["custom.label_change"]


class _Closed(ClosedEnvelope):
    type: Literal["custom.closed"]
    session_id: str
    observations: int
    """The events that the model scored: `n`, less collapsed repeats and those before the start."""


class CustomClosed(_Closed):
    """Sums up a session."""

    state: str | None
    """The likeliest last state, or null if nothing was observed."""
    log_likelihood: float


class CustomClassClosed(_Closed):
    """Sums up a session under a model with classes."""

    label: str
    p_label: dict[str, float]
    log_likelihood: dict[str, float]


CustomOutput = (
    CustomEstimate
    | CustomStateChange
    | CustomScore
    | CustomLabelChange
    | CustomClosed
    | CustomClassClosed
)
