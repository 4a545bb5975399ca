"""What the search monitor says."""

from typing import Literal

from stream_hmm.stream.outputs import ClosedEnvelope, Envelope


class SearchEstimate(Envelope):
    """Follows every event. Each `eta` counts from the event to the next mark, if one comes."""

    type: Literal["search.estimate"]
    session_id: str
    action: str
    """The event's action, after mapping."""
    marks: int
    """So far, with those that follow from dwell time."""
    phase: str
    """The most probable phase."""
    p_phase: dict[str, float]
    log_likelihood: float
    """Of the session so far."""
    eta_s: float
    """The median."""
    eta_low_s: float
    """The lower end of the 80% interval."""
    eta_high_s: float
    eta_mean_s: float
    p_end: float
    """The chance that the session ends before another mark."""
    query_saves_s: float | None
    """The expected time to a mark when reading on, less that after a new query."""


class SearchPhaseChange(Envelope):
    """Another phase has become the most probable."""

    type: Literal["search.phase_change"]
    session_id: str
    phase: str
    previous_phase: str
    p_phase: dict[str, float]


class SearchStruggling(Envelope):
    """The session has gone far longer without a mark than predicted. Sent once for each wait."""

    type: Literal["search.struggling"]
    session_id: str
    phase: str
    waited_s: float
    """Since the last mark, or else the session's start."""
    predicted_high_s: float
    """The `eta_high_s` with which that wait began."""
    query_saves_s: float | None


class SearchClosed(ClosedEnvelope):
    """Sums up a session. What the model has not seen of it, after a change of model, is null."""

    type: Literal["search.closed"]
    session_id: str
    duration_s: float
    """From the first event to the last."""
    queries: int
    marks: int
    first_mark_s: float | None
    struggles: int
    """How many `search.struggling` alerts it had."""
    phase: str | None
    """Where the most probable path (Viterbi) ends."""
    log_likelihood: float | None
    transition_s: float | None
    """When that path first enters the last phase, from the session's start; null if never."""
    transition_share: float | None
    """`transition_s` as a share of `duration_s`."""


SearchOutput = SearchEstimate | SearchPhaseChange | SearchStruggling | SearchClosed
