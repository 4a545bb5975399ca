"""Knows a file by the bytes just before an offset.

They hold for a renamed file and a copy alike, and not for one truncated and written again.
"""

import hashlib
from typing import IO

WITNESS_BYTES = 1024


def bytes_before(file: IO[bytes], offset: int) -> bytes:
    file.seek(max(offset - WITNESS_BYTES, 0))
    return file.read(min(offset, WITNESS_BYTES))


def witness(file: IO[bytes], offset: int) -> str:
    return hashlib.sha256(bytes_before(file, offset)).hexdigest()
