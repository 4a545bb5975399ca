"""Each member's view of a team's one log (Yue, Han and He 2014, Table 1)."""

from collections.abc import Sequence

import polars as pl

from stream_hmm.config.study import StudySettings, TeamLog
from stream_hmm.custom.alphabet import Alphabet, symbols_of
from stream_hmm.custom.settings import CustomSettings
from stream_hmm.errors import InputError
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.events import EventFrame

_ROW = "\0row"


def is_symbol(events: pl.DataFrame, settings: CustomSettings, wanted: Sequence[str]) -> pl.Series:
    """Whether each event is one of these symbols."""
    symbols = symbols_of(events, settings)
    if unknown := [symbol for symbol in wanted if symbol not in symbols]:
        raise InputError(f"study: {unknown[0]!r} is not one of the symbols {', '.join(symbols)}")
    codes = Alphabet(symbols, settings, 0).classify(EventFrame(events), Counts())
    return pl.Series(codes).is_in([symbols.index(symbol) for symbol in wanted])


def member_views(
    events: pl.DataFrame, settings: CustomSettings, study: StudySettings, log: TeamLog
) -> pl.DataFrame:
    """A session for each member, with a `source` on every event that did not state one."""
    if "source" not in settings.symbol_fields():
        raise InputError("study.team_log derives `source`, but no rule in custom.symbols tests it")
    if nameless := events["user"].null_count():
        raise InputError(f"{nameless:,} events of the team log have no user")
    unstated = events["source"].is_null()
    members = pl.col("user").unique().sort().str.join(" + ")
    events = events.with_row_index(_ROW).with_columns(
        pl.col("source").fill_null("self"),
        pl.coalesce(pl.col("team").drop_nulls().first(), members).over("session_id").alias("team"),
    )
    received = _received(events, is_symbol(events, settings, log.messages) & unstated, settings)
    if study.save:
        saves = is_symbol(events, settings, [study.save])
        opens = is_symbol(events, settings, log.saved_items) & unstated
        saver = _saver(events.select("session_id", "user", item=study.item, saved=saves))
        source = pl.when(opens).then(saver).otherwise("source")
        events = events.with_columns(source=source)
    return (
        pl.concat([events, received], how="diagonal")
        .sort(_ROW, maintain_order=True)
        .drop(_ROW)
        .with_columns(session_id=pl.concat_str("session_id", "user", separator="/"))
    )


def _received(events: pl.DataFrame, sent: pl.Series, settings: CustomSettings) -> pl.DataFrame:
    """A copy of each message for every other member, without what describes its sender."""
    shared = {_ROW, "session_id", "timestamp", "team", "user", *settings.symbol_fields()}
    members = events.select("session_id", "user").unique(maintain_order=True)
    return (
        events.filter(sent)
        .select(name for name in events.columns if name in shared)
        .rename({"user": "\0sender"})
        .join(members, "session_id", maintain_order="left_right")
        .filter(pl.col("user") != pl.col("\0sender"))
        .drop("\0sender")
        .with_columns(source=pl.lit("partner"))
    )


def _saver(log: pl.DataFrame) -> pl.Series:
    """Who had saved each event's item by then: `self`, or else `partner`, or else null."""
    saved = pl.col("item").is_not_null() & pl.col("saved")
    by_self = saved.cum_sum().over("session_id", "item", "user") > 0
    by_anyone = saved.cum_sum().over("session_id", "item") > 0
    who = pl.when(by_self).then(pl.lit("self")).when(by_anyone).then(pl.lit("partner"))
    return log.select(who).to_series()
