from datetime import datetime

import polars as pl
import pytest

from stream_hmm.errors import InputError
from stream_hmm.formats.settings import InputSettings
from stream_hmm.formats.times import Times
from tests.formats.reading import micros

MOMENT = micros("2024-03-15T14:30:00Z")
SPELLINGS = [
    "2024-03-15T14:30:00Z",
    "2024-03-15T14:30:00.000+00:00",
    "2024-03-15 14:30:00",
    "2024-03-15 16:30:00+02",
    "2024-03-15 09:00:00 -0530",
    "2024-03-15 14:30:00 UTC",
    "2024-03-15T14:30",
    " 2024/03/15 14:30 ",
    "15.03.2024 14:30:00",
    "15.3.24 14:30",
    "15/03/2024 14:30:00,000",
    "3/15/24 2:30 PM",
    "3/15/2024, 2:30:00\u202fpm",
    "15-Mar-2024 14:30",
    "15/Mar/2024:15:30:00 +0100",
    "March 15th, 2024 at 2:30 PM",
    "Fri, 15 Mar 2024 14:30:00 GMT",
    "Fri Mar 15 14:30:00 +0000 2024",
    "Fri Mar 15 15:30:00 +0100 2024",
    "20240315T143000Z",
    "20240315143000",
    "1710513000",
    "1710513000.0",
    "1710513000000",
    "1710513000000000",
    "1710513000000000000",
]


def read(*cells, **settings):
    return Times(InputSettings(**settings)).read(pl.Series(cells)).to_list()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_same_moment(spelling):
    assert read(spelling) == [MOMENT]


def test_spellings_may_be_mixed():
    assert read(None, *SPELLINGS) == [None] + [MOMENT] * len(SPELLINGS)


@pytest.mark.parametrize(
    "cell",
    [
        "01/02/2024 10:00",
        "14:30",
        "2024-03-15 14:30 EST",
        "2024-13-01",
        "1e30",
        "nan",
        "2024-03-15 14:30 +0٣",
        "1.71E+12",
        "",
    ],
)
def test_what_is_no_time_or_could_be_several_is_left_unread(cell):
    assert read(cell) == [None]


def test_settings_decide_what_a_cell_cannot():
    assert read("01/02/2024", date_order="day-first") == [micros("2024-02-01T00:00Z")]
    assert read("01/02/2024", "13/02/2024", date_order="month-first") == [
        micros("2024-01-02T00:00Z"),
        None,
    ]
    assert read("1500", "9" * 18, epoch_unit="ms") == [1_500_000, None]
    assert read("45366,6041666667", epoch_unit="spreadsheet") == [MOMENT]
    assert read("24|075 14h30", time_format="%y|%j %Hh%M") == [MOMENT]


def test_the_time_zone_applies_only_to_times_that_state_none():
    local = ("2024-03-15 15:30:00", "15.03.2024 15:30", "2024-03-15T14:30:00Z", "1710513000")
    assert read(*local, time_zone="Europe/Berlin") == [MOMENT] * 4
    assert read(datetime(2024, 3, 15, 15, 30), time_zone="Europe/Berlin") == [MOMENT]
    assert read("2024-10-27 02:30:00", time_zone="Europe/Berlin") == [None]


@pytest.mark.parametrize("pattern", ["%Q", "%H:%M", "%Y-%m-%d %M"])
def test_a_pattern_that_cannot_give_a_time_is_refused(pattern):
    with pytest.raises(InputError, match="time_format"):
        read("10:00", time_format=pattern)
