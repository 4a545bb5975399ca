"""The forward filters of every class, and the log-odds that their evidence adds up to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stream_hmm.arrays import Bools, Floats, Ints, Records
from stream_hmm.compiled import inlined, loop, rounded
from stream_hmm.hmm import absorb_symbol, absorb_value, predict
from stream_hmm.rumours.model import CHANNELS, ClassFilter
from stream_hmm.rumours.posts import STANCES
from stream_hmm.rumours.reading import Readings
from stream_hmm.rumours.settings import EVIDENCE_KINDS

PARTS = ("prior", *EVIDENCE_KINDS)
_SOURCE_TEXT, _SOURCE_AUTHOR, _STANCE, _TIMING, _REPLY_TEXT, _REPLY_AUTHORS = range(1, 7)
_N_PARTS = len(PARTS)
_NO_LIMIT = 1e9

# A thread has a row for each classifier: the posts seen, the raw evidence (at the indices above),
# the log-odds, the two log-likelihoods, then the two beliefs about the next post's state.
SEEN, LOG_ODDS, LOG_LIKELIHOODS, _BELIEFS = 0, _N_PARTS, _N_PARTS + 1, _N_PARTS + 3

_RULE = np.dtype(
    [
        ("weights", "f8", (_N_PARTS,)),
        ("observed", "u1", (_N_PARTS,)),
        ("stances", "u1", (len(STANCES),)),
        ("since_source", "?"),
        ("limit", "f8"),
        ("fade_posts", "f8"),
        ("source_limit", "f8"),
    ],
    align=True,
)


@dataclass(slots=True)
class Scores:
    """Each post's `log_odds` (posts, classifiers). The rest are the first classifier's."""

    log_odds: Floats
    parts: Floats
    """(posts, PARTS), which sum to the log-odds."""
    log_likelihood: Floats
    """(posts, 2): under the class's model and under the other."""
    added: Floats
    seen: Floats
    surprise: Floats


class Filters:
    """Some classifiers' hidden Markov models, padded to one shape for the kernel."""

    def __init__(self, filters: Sequence[ClassFilter]) -> None:
        pairs = [(each.positive, each.negative) for each in filters]
        states = max(hmm.n_states for pair in pairs for hmm in pair)
        tables = {
            (index, side, CHANNELS.index(name)): channel.table()
            for index, pair in enumerate(pairs)
            for side, hmm in enumerate(pair)
            for name, channel in hmm.channels.items()
        }
        shape = np.max([table.shape for table in tables.values()], axis=0)
        self._tables = np.zeros((len(pairs), 2, len(CHANNELS), *shape))
        for place, table in tables.items():
            self._tables[place][tuple(map(slice, table.shape))] = table
        self._starts = np.zeros((len(pairs), 2, states))
        self._transitions = np.zeros((len(pairs), 2, states, states))
        for index, pair in enumerate(pairs):
            for side, hmm in enumerate(pair):
                self._starts[index, side, : hmm.n_states] = hmm.start
                self._transitions[index, side, : hmm.n_states, : hmm.n_states] = hmm.transition
        self._rules = np.array([_rule(each) for each in filters], _RULE)
        self.width = len(pairs) * (_BELIEFS + 2 * states)

    def advance(self, rows: Floats, steps: Records, readings: Readings, shift: float = 0) -> Scores:
        """Count each post in its slot of `rows`. `shift` adds to the first classifier's prior."""
        state = rows.reshape(len(rows), len(self._rules), -1)
        observed = (readings.source, readings.stance, readings.text, readings.author)
        models, posts = (self._starts, self._transitions, self._tables), len(steps)
        tables = [np.empty((posts, width)) for width in (len(self._rules), _N_PARTS, 2)]
        scores = (*tables, *np.empty((3, posts)))
        work = (np.empty(_N_PARTS), np.empty((2, _N_PARTS)), np.empty(self._starts.shape[2]))
        _advance(state, steps, observed, models, self._rules, float(shift), scores, work)
        return Scores(*scores)

    def run(self, steps: Records, readings: Readings) -> Scores:
        """Score whole threads from their first posts."""
        return self.advance(np.zeros((steps["slot"].max() + 1, self.width)), steps, readings)


def _rule(given: ClassFilter) -> tuple[object, ...]:
    channels = given.positive.channels
    observed = {*channels, *(["timing"] if channels["stance"].densities else [])}
    return (
        [given.prior, *(given.weights.get(kind, 0) for kind in EVIDENCE_KINDS)],
        [part in observed for part in PARTS],
        [stance in given.stances for stance in STANCES],
        given.time == "since_source",
        given.limit or math.inf,
        given.fade_posts or math.inf,
        given.source_limit or _NO_LIMIT,
    )


@inlined
def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


@loop
def _advance(
    state: Floats,
    steps: Records,
    readings: tuple[Bools, Ints, Floats, Floats],
    models: tuple[Floats, Floats, Floats],
    rules: Records,
    shift: float,
    scores: tuple[Floats, ...],
    work: tuple[Floats, Floats, Floats],
) -> None:
    source, stance, text, author = readings
    log_odds, parts, log_likelihood, added, seen, surprise = scores
    values, gains, scratch = work
    for post in range(len(steps)):
        at = steps[post]
        # Going backwards leaves the first classifier's results in `parts` and `gains`.
        for index in range(len(rules) - 1, -1, -1):
            rule, row = rules[index], state[at["slot"], index]
            prior = rounded(rule["weights"][0] + (0.0 if index else shift))
            before = row[LOG_ODDS] if row[SEEN] else prior
            _observe(row, values, rule, at, source[post], text[post, index], author[post, index])
            counted = stance[post] < 0 or rule["stances"][stance[post]] > 0
            for side in range(2):
                model = (models[0][index, side], models[1][index, side], models[2][index, side])
                belief = row[_BELIEFS + side * len(scratch) :][: len(scratch)]
                _start(belief, model[0], gains[side], row[SEEN] == 1)
                if counted:
                    _absorb_post(belief, model[2], stance[post], values, gains[side], scratch)
                    predict(belief, model[1], scratch)
            _accumulate(row, gains, rule["limit"])
            log_odds[post, index] = row[LOG_ODDS] = _weigh(row, rule, prior, parts[post])
        for side in range(2):
            log_likelihood[post, side] = rounded(row[LOG_LIKELIHOODS + side])
        added[post], seen[post] = rounded(row[LOG_ODDS] - before), row[SEEN]
        surprise[post] = _surprise(before, gains[0, 0], gains[1, 0])


@inlined
def _start(belief: Floats, start: Floats, gains: Floats, first: bool) -> None:
    for part in range(_N_PARTS):
        gains[part] = 0.0
    for state in range(len(belief) if first else 0):
        belief[state] = start[state]


@inlined
def _observe(
    row: Floats,
    values: Floats,
    rule: np.void,
    step: np.void,
    source: bool,
    text: float,
    author: float,
) -> None:
    """A source post's scores set the thread's prior, and a reply's are values to absorb."""
    row[SEEN] += 1
    if source:
        limit = rule["source_limit"]
        row[_SOURCE_TEXT] = 0.0 if math.isnan(text) else limit * math.tanh(text / limit)
        row[_SOURCE_AUTHOR] = 0.0 if math.isnan(author) else author
    seconds = step["age_s"] if rule["since_source"] else step["gap_s"]
    values[_TIMING] = seconds if step["n"] > 1 else math.nan
    values[_REPLY_TEXT], values[_REPLY_AUTHORS] = text, author
    for part in range(_TIMING, _N_PARTS):
        if source or not rule["observed"][part]:
            values[part] = math.nan


@inlined
def _absorb_post(
    belief: Floats, tables: Floats, stance: int, values: Floats, gains: Floats, scratch: Floats
) -> None:
    """Absorb a channel at a time, so that the chain rule splits the log-likelihood by kind.

    The post's whole log-likelihood goes in `gains[0]`.
    """
    gains[0] = gains[_STANCE] = absorb_symbol(belief, tables[0], stance)
    for part in range(_TIMING, _N_PARTS):
        space = stance if part == _TIMING else 0
        gains[part] = absorb_value(belief, tables[part - _TIMING], space, values[part], scratch)
        gains[0] += gains[part]


@inlined
def _accumulate(row: Floats, gains: Floats, limit: float) -> None:
    for side in range(2):
        row[LOG_LIKELIHOODS + side] += gains[side, 0]
    for part in range(_STANCE, _N_PARTS):
        row[part] += min(max(gains[0, part] - gains[1, part], -limit), limit)


@inlined
def _weigh(row: Floats, rule: np.void, prior: float, parts: Floats) -> float:
    """Replies are not independent witnesses, so their sum fades towards a mean as they pile up."""
    fade = 1 / (1 + row[SEEN] / rule["fade_posts"])
    total = parts[0] = prior
    for part in range(1, _N_PARTS):
        parts[part] = rounded(rule["weights"][part] * row[part] * (fade if part >= _STANCE else 1))
        total += parts[part]
    return rounded(total)


@inlined
def _surprise(log_odds: float, if_positive: float, if_negative: float) -> float:
    share, peak = probability(min(max(log_odds, -30), 30)), max(if_positive, if_negative)
    mixed = share * math.exp(if_positive - peak) + (1 - share) * math.exp(if_negative - peak)
    return -peak - math.log(mixed)
