import logging
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_hmm.runtime.files import follow, lines
from stream_hmm.runtime.files.follow import Follower
from stream_hmm.runtime.files.lines import LineCutter


class IdleError(Exception):
    pass


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "events.log").write_text("a\nb\n")
    return tmp_path / "events.log"


@pytest.fixture
def tail(monkeypatch):
    """Follow a log, doing the next of `changes` each time the follower runs out of input."""

    def run(follower, *changes):
        pending = list(changes)

        def idle(seconds):
            if not pending:
                raise IdleError
            pending.pop(0)()

        monkeypatch.setattr(follow.time, "sleep", idle)
        read = []
        with pytest.raises(IdleError):
            read.extend(chunk.lines.decode() for chunk in follower.chunks())
        return "".join(read).split()

    return run


def test_a_half_written_line_waits_for_its_end(log, tail):
    changes = (lambda: append(log, "ha"), lambda: append(log, "lf\nunfinished"))
    assert tail(Follower(log), *changes) == ["a", "b", "half"]


def test_a_renamed_log_is_read_until_its_writer_moves_on(log, tail):
    old = log.with_name("events.log.1")

    def move_on():
        append(old, "last")
        append(log, "new\n")

    changes = (lambda: log.rename(old), log.touch, lambda: append(old, "c\n"), move_on)
    assert tail(Follower(log), *changes) == ["a", "b", "c", "last", "new"]


def test_a_deleted_log_gives_way_to_its_replacement(log, tail):
    assert tail(Follower(log), log.unlink, lambda: log.write_text("c\n")) == ["a", "b", "c"]


@pytest.mark.parametrize("rewritten", ["c\n", "c\nd\n", "c\nd\ne\nf\n"])
def test_truncation_is_noticed_whatever_the_new_size(log, tail, rewritten, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("stream_hmm"), "propagate", True)
    assert tail(Follower(log), lambda: log.write_text(rewritten)) == ["a", "b", *rewritten.split()]
    assert "truncated or replaced after line 2" in caplog.text


def test_lines_that_only_the_copy_holds_are_not_lost(log, tail):
    def copy_and_truncate():
        append(log, "c\n")
        shutil.copy(log, log.with_name("events.log-20240131"))
        log.write_text("d\n")

    assert tail(Follower(log), copy_and_truncate) == ["a", "b", "c", "d"]


def test_a_restart_catches_up_through_every_rotation_that_it_missed(log, tail):
    first = Follower(log)
    tail(first)
    log.with_name("events.log.out").write_text("not a generation\n")
    append(log, "c\n")
    log.rename(log.with_name("events.log.2"))
    log.with_name("events.log.1").write_text("d\n")
    log.write_text("e\n")
    assert tail(Follower(log, first.place)) == ["c", "d", "e"]


@given(st.lists(st.text("ab\n", max_size=6)))
def test_any_cutting_gives_the_same_numbered_lines(pieces):
    cutter = LineCutter("log")
    chunks = [chunk for piece in pieces for chunk in cutter.feed(piece.encode())]
    chunks += cutter.end()
    numbered = [pair for c in chunks for pair in enumerate(c.lines.splitlines(), c.first_line)]
    assert numbered == list(enumerate("".join(pieces).encode().splitlines(), 1))
    assert cutter.offset == len("".join(pieces))


def test_an_endless_line_is_not_held_whole(monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 10)
    cutter = LineCutter("log")
    assert not [chunk for _ in range(100) for chunk in cutter.feed(b"x" * 8)]
    [chunk] = cutter.feed(b"\nnext\n")
    assert chunk.lines == b"x" * 12 + b"\nnext\n"
    assert cutter.offset == 806
