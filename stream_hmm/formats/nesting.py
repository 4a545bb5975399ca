"""How deeply JSON nests, found before a parser that recurses gets to see it."""

import numpy as np

from stream_hmm.arrays import Bytes, Ints
from stream_hmm.compiled import compiled


@compiled
def depths(data: Bytes, starts: Ints, ends: Ints) -> Ints:
    """The most brackets open at once, outside strings, in each span of `data`."""
    deepest = np.zeros_like(starts)
    for span in range(len(starts)):
        at, end, depth, most = starts[span], ends[span], 0, 0
        while at < end:
            byte = data[at]
            at += 1
            if byte == ord('"'):
                while at < end and data[at] != ord('"'):
                    at += 2 if data[at] == ord("\\") else 1
                at += 1
            elif byte | 32 == ord("{"):  # `[` and `{` differ in that one bit, as do `]` and `}`.
                depth += 1
                most = max(most, depth)
            elif byte | 32 == ord("}"):
                depth -= 1
        deepest[span] = most
    return deepest
