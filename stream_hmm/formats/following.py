"""What an event owes to earlier ones: its thread, its session, or being told of already.

In a sorted log, most of this can be worked out within a frame, in columns. Only what reaches
across frames then goes through the table of links, as every live event must.
"""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from datetime import timedelta

import numpy as np
import polars as pl

from stream_hmm.arrays import Bools, Ints
from stream_hmm.formats.limits import MAX_FOLLOWED
from stream_hmm.formats.mapping import PARENT, USER, FieldMapping
from stream_hmm.formats.platforms.platform import ONCE
from stream_hmm.stream.counts import Counts
from stream_hmm.stream.schema import EPOCH, MAX_ID_CHARACTERS

Link = tuple[str, int]
"""A key, and the time at which it was last heard."""
_NAME_CHARACTERS = MAX_ID_CHARACTERS - 40  # Room for the time in a session's id.


class Follower:
    """Remembers the thread of each recent reply, or the session of each recent user."""

    def __init__(self, mapping: FieldMapping, idle_timeout_s: float, *, sorted_log: bool) -> None:
        self._mapping = mapping
        self._key, self._time = mapping.schema.key, mapping.schema.time
        self._timeout = round(idle_timeout_s * 1e6)
        self._sorted = sorted_log
        self.links: OrderedDict[str, Link] = OrderedDict()
        self.unsaved = 0
        """How many of the last links may have changed since a caller set this to zero."""

    def follow(self, events: pl.DataFrame, counts: Counts) -> tuple[pl.DataFrame, Bools]:
        """The events with their keys, and a mark on each row that was kept."""
        kept = np.ones(len(events), bool)
        if ONCE in events:
            kept = self._first_mentions(events, counts)
            events = events.drop(ONCE).filter(kept)
        if self._mapping.follows_parents:
            events = events.with_columns(self._threads(events, counts))
        elif events[self._key].has_nulls():
            events = events.with_columns(self._sessions(events, counts))
        return events, kept

    def remember(self, name: str, link: Link, counts: Counts) -> None:
        self.links[name] = link
        self.links.move_to_end(name)
        self.unsaved += 1
        if len(self.links) > MAX_FOLLOWED:
            _, (_, heard) = self.links.popitem(last=False)
            counts.evicted += link[1] - heard <= self._timeout

    def _first_mentions(self, events: pl.DataFrame, counts: Counts) -> Bools:
        actions, times = events[ONCE], events[self._time]
        first, linked = np.ones(len(events), bool), actions.is_not_null()
        if self._sorted:  # The rows of one action have one time.
            first &= (actions.is_first_distinct() | ~linked).to_numpy()
            linked &= (times == times[0]) | (times == times[-1])
        rows = events.select(pl.row_index(), ONCE, self._time).filter(linked)
        for row, action, time in rows.iter_rows():
            first[row] &= action not in self.links
            self.remember(action, ("", time), counts)
        if repeats := len(events) - int(first.sum()):
            counts.ignore({"further row of one action": repeats})
        return first

    def _threads(self, events: pl.DataFrame, counts: Counts) -> pl.Series:
        names = (self._key, "id", PARENT, self._time)
        keys, ids, parents, times = (events[name].to_list() for name in names)
        for row in self._parents_first(events) if self._sorted else range(len(events)):
            key, post = keys[row], ids[row]
            if key is None:
                # A source post names its thread, and so does the earliest parent that is known.
                origin = parents[row] or post
                link = self.links.get(origin)
                key = keys[row] = link[0] if link else origin[:MAX_ID_CHARACTERS]
            if key != post:
                self.remember(post, (key, times[row]), counts)
        return pl.Series(self._key, keys, pl.String)

    def _parents_first(self, events: pl.DataFrame) -> Iterable[int]:
        """The rows in order, but with a post ahead of replies that a coarse clock gave its time."""
        posts = events.select(pl.row_index("row"), "id", PARENT, self._time)
        parents = posts.unique(["id", self._time], keep="first")
        pairs = posts.join(parents, left_on=[PARENT, self._time], right_on=["id", self._time])
        if not (pairs["row_right"] > pairs["row"]).any():
            return range(len(events))
        return _chains(len(events), dict(pairs.select("row", "row_right").iter_rows()))

    def _sessions(self, events: pl.DataFrame, counts: Counts) -> pl.Series:
        rows = events[self._key].is_null().arg_true()
        visits = events.select(user=pl.col(USER).str.head(_NAME_CHARACTERS), time=self._time)[rows]
        spells, spell_of_row = self._spells(visits)
        keys = []
        for user, start, end in spells.iter_rows():
            link = self.links.get(user)
            if link is None or start - link[1] > self._timeout:
                opened = (EPOCH + timedelta(microseconds=start)).isoformat()
                link = (f"{user}@{opened.replace('+00:00', 'Z')}", end)
            keys.append(link[0])
            self.remember(user, (link[0], max(end, link[1])), counts)
        return events[self._key].clone().scatter(rows, pl.Series(keys).gather(spell_of_row))

    def _spells(self, visits: pl.DataFrame) -> tuple[pl.DataFrame, Ints]:
        """The user, start and end of runs of visits with no idle gap, and each visit's run."""
        if not self._sorted:
            return visits.with_columns(end="time"), np.arange(len(visits))
        users = (
            visits.with_row_index().select(pl.col("index").first().over("user"))["index"].to_numpy()
        )
        order = np.argsort(users, kind="stable")
        times = visits["time"].to_numpy()[order]
        opens = np.r_[True, (np.diff(users[order]) != 0) | (np.diff(times) > self._timeout)]
        spell_of_row = np.empty(len(visits), np.int64)
        spell_of_row[order] = np.cumsum(opens) - 1
        return visits[order[opens]].with_columns(end=times[np.roll(opens, -1)]), spell_of_row


def _chains(length: int, parent_rows: dict[int, int]) -> Iterator[int]:
    done = [False] * length
    for first in range(length):
        chain, row = [], first
        while not done[row]:
            chain.append(row)
            done[row] = True
            row = parent_rows.get(row, row)
        yield from reversed(chain)
