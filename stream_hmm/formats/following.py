"""Keys for events that bring none: threads by following parents, sessions by user and idle time."""

from collections import OrderedDict
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl

from stream_hmm.arrays import Bools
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

    def __init__(self, mapping: FieldMapping, idle_timeout_s: float) -> None:
        self._schema = mapping.schema
        self._infers = mapping.infer_key
        self._follows_parents = mapping.follows_parents
        self._timeout = round(idle_timeout_s * 1e6)
        self.links: OrderedDict[str, Link] = OrderedDict()
        self.unsaved = 0
        """How many of the last links may have changed since a caller set this to zero."""

    def keyed(self, events: pl.DataFrame, counts: Counts, *, sorted_log: bool) -> pl.DataFrame:
        if not self._infers:
            return events
        if self._follows_parents:
            keys = self._threads(events, counts, sorted_log)
        else:
            keys = self._sessions(events, counts)
        return events.with_columns(pl.Series(self._schema.key, keys, pl.String))

    def first_mentions(self, events: pl.DataFrame, counts: Counts) -> Bools:
        """Mark the events but for those that tell again of an action in a log's earlier row."""
        first = np.ones(len(events), bool)
        if ONCE in events:
            for row, (action, time) in enumerate(events.select(ONCE, self._schema.time).rows()):
                if action in self.links:
                    first[row] = False
                    counts.ignore({"further row of one action": 1})
                elif action is not None:
                    self.remember(action, ("", time), counts)
        return first

    def remember(self, name: str, link: Link, counts: Counts) -> None:
        self.links[name] = link
        self.links.move_to_end(name)
        self.unsaved += 1
        if len(self.links) > MAX_FOLLOWED:
            _, (_, heard) = self.links.popitem(last=False)
            counts.evicted += link[1] - heard <= self._timeout

    def _threads(self, events: pl.DataFrame, counts: Counts, sorted_log: bool) -> list[str]:
        keys, ids, parents, times = self._columns(events, "id", PARENT)
        for row in _parents_first(ids, parents, times) if sorted_log else range(len(ids)):
            if keys[row] is None:
                # A source post names its thread, and so does the earliest parent that is known.
                origin = parents[row] or ids[row]
                link = self.links.get(origin)
                keys[row] = link[0] if link else origin[:MAX_ID_CHARACTERS]
            if keys[row] != ids[row]:
                self.remember(ids[row], (keys[row], times[row]), counts)
        return keys

    def _sessions(self, events: pl.DataFrame, counts: Counts) -> list[str]:
        keys, users, times = self._columns(events, USER)
        for row, (user, time) in enumerate(zip(users, times, strict=True)):
            if keys[row] is None:
                name = user[:_NAME_CHARACTERS]
                link = self.links.get(name)
                if link is None or time - link[1] > self._timeout:
                    opened = (EPOCH + timedelta(microseconds=time)).isoformat()
                    link = (f"{name}@{opened.replace('+00:00', 'Z')}", time)
                keys[row] = link[0]
                self.remember(name, (link[0], max(time, link[1])), counts)
        return keys

    def _columns(self, events: pl.DataFrame, *names: str) -> list[list[Any]]:
        return [events[name].to_list() for name in (self._schema.key, *names, self._schema.time)]


def _parents_first(ids: list[str], parents: list[str | None], times: list[int]) -> Iterator[int]:
    """The rows in order, but with a post ahead of replies that a coarse clock gave its time."""
    waiting = {post: row for row, post in enumerate(zip(ids, times, strict=True))}
    done = [False] * len(ids)
    for first in range(len(ids)):
        chain, row = [], first
        while row >= 0 and not done[row]:
            chain.append(row)
            done[row] = True
            row = waiting.get((parents[row] or "", times[row]), -1)
        yield from reversed(chain)
