import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream_hmm.stream.columns import ByName, Named
from stream_hmm.stream.outputs import KeyedBlock

# From the year 1000, the earliest that the readers take, to the end of 9999.
TIMES = st.integers(-30_610_224_000_000_000, 253_402_300_799_999_999)


@given(st.text(), st.floats(), TIMES, st.integers(-1, 1))
def test_an_output_is_the_same_bytes_alone_and_among_many(text, number, time, code):
    def first_line(count):
        times, numbers = np.full(count, time), np.full(count, number)
        fields = {
            "number": numbers,
            "flag": np.full(count, code > 0),
            "text": [text or None] * count,
            "named": Named(np.full(count, code), ["a", text]),
            "object": ByName(np.column_stack([numbers, numbers.clip(-9, 9).round(6)]), "ab"),
        }
        stems = ([text] * count, times, times, np.ones(count, int))
        return KeyedBlock("type", np.arange(count), "key", *stems, "model", fields).lines()[0]

    assert first_line(1) == first_line(1000)
    assert json.loads(first_line(1))["key"] == text
