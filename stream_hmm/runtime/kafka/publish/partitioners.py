"""Which partition a key goes to. Java's clients hash it with murmur2, and librdkafka with CRC32."""

import zlib
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import polars as pl
from aiokafka import errors

from stream_hmm.arrays import Ints
from stream_hmm.runtime.kafka.reader import Reader

Hash = Callable[[list[bytes]], Ints]
_SAMPLE = 100
_SEED, _MIX = np.uint32(0x9747B28C), np.uint32(0x5BD1E995)


def murmur2(keys: list[bytes]) -> Ints:
    """Kafka's variant, without its sign bit. Keys of one length are hashed side by side.

    >>> murmur2([b"21", b"foobar"]).tolist()
    [1173551340, 1357151166]
    """
    column = pl.Series(keys, dtype=pl.Binary)
    lengths = column.bin.size().to_numpy()
    hashes = np.empty(len(keys), np.int64)
    for length in np.unique(lengths).tolist():
        rows = np.flatnonzero(lengths == length)
        padded = np.array(column[rows].to_list(), f"S{length // 4 * 4 + 4}")
        *words, tail = padded.view("<u4").reshape(len(rows), -1).T
        state = np.full(len(rows), _SEED ^ length, np.uint32)
        for word in words:
            mixed = word * _MIX
            state = (state * _MIX) ^ ((mixed ^ (mixed >> 24)) * _MIX)
        if length % 4:
            state = (state ^ tail) * _MIX
        state = (state ^ (state >> 13)) * _MIX
        hashes[rows] = (state ^ (state >> 15)) & 0x7FFFFFFF
    return hashes


def crc32(keys: list[bytes]) -> Ints:
    return np.fromiter(map(zlib.crc32, keys), np.int64, len(keys))


def partitions_of(keys: pl.Series, count: int, hash_keys: Hash) -> Ints:
    distinct = keys.unique()
    partitions = pl.Series(hash_keys(distinct.cast(pl.Binary).to_list()) % count)
    return keys.replace_strict(distinct, partitions).to_numpy()


async def hash_in_use(readers: list[Reader]) -> Hash:
    """The one that best explains the topic's latest records, so that no key gets two homes."""
    keys: list[bytes] = []
    homes: list[int] = []
    with suppress(errors.TopicAuthorizationFailedError):  # A publisher may be allowed no reading.
        for reader in readers:
            first, end = await reader.offset_at("earliest"), await reader.offset_at("latest")
            reader.seek(max(first, end - _SAMPLE))
            found = {record.key for record in await reader.read(_SAMPLE, wait=False) if record.key}
            keys += found
            homes += [reader.partition] * len(found)
    fits = {each: np.sum(each(keys) % len(readers) == homes) for each in (murmur2, crc32)}
    return crc32 if fits[crc32] > fits[murmur2] else murmur2
