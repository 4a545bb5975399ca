"""Text as a set of hashed features, read straight from its UTF-8 bytes.

Stored models index their weights by these hashes, so any change here needs a new model format.
"""

import numpy as np
from numpy.typing import NDArray

from stream_hmm.arrays import Bools, Bytes, Floats, Ints
from stream_hmm.compiled import compiled, inlined, step

Buckets = NDArray[np.uint16]

BUCKETS = 1 << 16
BYTES_READ = 1200
STEM_CHARACTERS = 5

# The first buckets are reserved. An ASCII mark has the bucket of its own code.
_LINK, _MENTION, _HASHTAG, _NUMBER, _SHOUTED, _CAPITALISED, _START = range(128, 135)
_FIRST_CUE, _RESERVED = 160, 256
# In a reply a cue fills several buckets, so that regularisation shrinks it less than a word.
_CUE_COPIES = 4
_FNV_BASIS, _FNV_PRIME, _MASK = 2166136261, 16777619, (1 << 32) - 1

# Words that play one part on any topic share a feature, which carries over to unseen events.
_CUES = (
    "not no never nope nobody nothing none isnt arent wasnt werent dont doesnt didnt cant wont",
    "false fake hoax lie lies lying liar untrue wrong bullshit bs debunked misleading nonsense "
    "incorrect bogus rubbish denies denied fabricated misinformation propaganda speculation stop",
    "reportedly report reports allegedly alleged apparently unconfirmed rumor rumour claims claim "
    "claimed possibly possible believed suspected appears according says say said",
    "source proof evidence confirm verify verified sure true really link",
    "what why how who where when which whats anyone",
    "breaking update developing urgent live",
    "pray prayers praying thoughts rip sad condolences heart love hope god solidarity tribute",
    "i im me my we our us",
    "you your youre u",
    "?",
)


def _bucket_of_stem(stem: str) -> int:
    digest = _FNV_BASIS
    for byte in stem.encode():
        digest = ((digest ^ byte) * _FNV_PRIME) & _MASK
    return _RESERVED + digest % (BUCKETS - _RESERVED) if stem.isalpha() else ord(stem)


def _cue_table() -> Bytes:
    table = np.zeros(BUCKETS, np.uint8)
    for cue, words in enumerate(_CUES):
        stems = [_bucket_of_stem(word[:STEM_CHARACTERS]) for word in words.split()]
        table[stems] = _FIRST_CUE + cue * _CUE_COPIES
    return table


_CUE_OF = _cue_table()


def hash_words(utf8: Bytes, offsets: Ints, source: Bools) -> tuple[Buckets, Ints]:
    """Each text's distinct buckets, end to end, and `texts + 1` offsets into them.

    The features are word stems, marks, cues and capitals. Neighbouring marks also count as a pair,
    and so do all neighbours in a `source` post.
    """
    return _hash_words(utf8, offsets, source, _CUE_OF)


@compiled
def _hash_words(utf8: Bytes, offsets: Ints, source: Bools, cue_of: Bytes) -> tuple[Buckets, Ints]:
    most = 2 * min(len(utf8), len(source) * BYTES_READ) + 48 * len(source) + 1
    buckets, starts = np.empty(most, np.uint16), np.zeros(len(offsets), np.int64)
    seen, found = np.zeros(BUCKETS // 8, np.uint8), np.empty(3 + _CUE_COPIES, np.int64)
    count = 0
    for row in range(len(source)):
        at, previous, copies = offsets[row], _START, 1 if source[row] else _CUE_COPIES
        stop = min(offsets[row + 1], at + BYTES_READ)
        while at < stop:
            if _is_space(utf8, at, stop):
                at += 1 if utf8[at] <= 32 else 2
                continue
            at, token, style = _next_token(utf8, at, stop)
            found[0], found[1], size = token, style, 1 + (style > 0)
            if source[row] or max(previous, token) < _RESERVED:
                found[size] = _bucket(((previous << 16 | token) * 2654435761) >> 13)
                size += 1
            for copy in range(copies if cue_of[token] else 0):
                found[size] = cue_of[token] + copy
                size += 1
            for index in range(size):
                bucket = buckets[count] = found[index]
                count += 1 - (seen[bucket >> 3] >> (bucket & 7) & 1)
                seen[bucket >> 3] |= 1 << (bucket & 7)
            previous = token
        starts[row + 1] = count
        for index in range(starts[row], count):
            seen[buckets[index] >> 3] = 0
    return buckets[:count], starts


@step
def _bucket(digest: int) -> int:
    return _RESERVED + (digest & _MASK) % (BUCKETS - _RESERVED)


@step
def _is_space(utf8: Bytes, at: int, stop: int) -> bool:
    """ASCII white space, or the two bytes of a no-break space, which editors slip in unseen."""
    return bool(utf8[at] <= 32 or (utf8[at] == 0xC2 and at + 1 < stop and utf8[at + 1] == 0xA0))


@step
def _in_word(byte: int) -> bool:
    """ASCII letters and digits, and the lead bytes of scripts that put spaces between words."""
    return 97 <= byte | 32 <= 122 or 48 <= byte <= 57 or byte == 95 or 0xC3 <= byte <= 0xE1


@step
def _next_token(utf8: Bytes, at: int, stop: int) -> tuple[int, int, int]:
    """Where the token at `at` ends, its bucket, and the bucket of its style or 0."""
    first = utf8[at]
    marked = (first == 35 or first == 64) and at + 1 < stop and _in_word(utf8[at + 1])
    if not (marked or _in_word(first)):
        at, token = _mark(utf8, at, stop)
        return at, token, 0
    at, token, style = _word(utf8, at + marked, stop)
    if at + 2 < stop and utf8[at] == 58 and utf8[at + 1] == 47 and utf8[at + 2] == 47:
        while at < stop and not _is_space(utf8, at, stop):
            at += 1
        token, style = _LINK, 0
    elif first == 64:
        token, style = _MENTION, 0
    elif first == 35:
        style = _HASHTAG
    elif 48 <= first <= 57:
        token, style = _NUMBER, 0
    return at, token, style


@inlined
def _word(utf8: Bytes, at: int, stop: int) -> tuple[int, int, int]:
    """Hash the first characters of a word, in lower case and without its apostrophes."""
    digest, characters, capitals, capitalised = _FNV_BASIS, 0, 0, 65 <= utf8[at] <= 90
    while at < stop:
        byte = utf8[at]
        if _in_word(byte):
            characters += 1
        elif byte >> 6 != 2:
            curly = byte == 0xE2 and at + 2 < stop and utf8[at + 1] == 0x80 and utf8[at + 2] == 0x99
            after = at + (3 if curly else 1)
            if not ((curly or byte == 39) and after < stop and _in_word(utf8[after])):
                break
            at = after
            continue
        capital = 65 <= byte <= 90
        capitals += capital
        if characters <= STEM_CHARACTERS:
            digest = ((digest ^ (byte + (32 if capital else 0))) * _FNV_PRIME) & _MASK
        at += 1
    style = _SHOUTED if capitals == characters > 1 else _CAPITALISED if capitalised else 0
    return at, _bucket(digest), style


@inlined
def _mark(utf8: Bytes, at: int, stop: int) -> tuple[int, int]:
    """One character that is no part of a word: punctuation, an emoji or an ideograph."""
    code = utf8[at] + 0  # Widens the byte.
    at += 1
    if code == 38 and at + 3 < stop and utf8[at] == 97 and utf8[at + 3] == 59:
        at += 4  # X writes & as "&amp;", and other platforms do not.
    while at < stop and utf8[at] >> 6 == 2:
        code = code << 8 | utf8[at]
        at += 1
    if code == 0xE2809C or code == 0xE2809D:
        code = 34
    return at, code if code < 128 else _bucket(code * 40503)


@compiled
def score_words(
    buckets: Buckets, starts: Ints, source: Bools, weights: NDArray[np.float32], bias: Floats
) -> Floats:
    """Linear scores (texts, heads) of features scaled to unit length; NaN for an empty text.

    `weights` is (2, BUCKETS, heads) and `bias` (2, heads): for replies, then for source posts.
    """
    scores = np.zeros((len(source), bias.shape[1]))
    for row in range(len(source)):
        role = int(source[row])
        for index in range(starts[row], starts[row + 1]):
            for head in range(bias.shape[1]):
                scores[row, head] += weights[role, buckets[index], head]
        length = np.sqrt(starts[row + 1] - starts[row])
        for head in range(bias.shape[1]):
            scores[row, head] = scores[row, head] / length + bias[role, head]
    return scores
