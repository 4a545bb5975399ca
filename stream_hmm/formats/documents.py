"""JSON that is not one record a line: an array, or indented values."""

import re
from collections.abc import Iterator
from functools import partial

import msgspec

from stream_hmm.errors import InputError
from stream_hmm.formats.json_lines import describe_fault
from stream_hmm.formats.limits import MAX_DOCUMENT_BYTES, MAX_NESTING
from stream_hmm.formats.lines import BYTE_ORDER_MARK, Lines

_OPENING = re.compile(rb'\s*(?:\[\s*[{\]]|\{[ \t\r]*\n\s*")')
_VALUES_AT_ONCE = 20_000
_VALUES = msgspec.json.Decoder(msgspec.Raw)
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])


def is_document(head: bytes) -> bool:
    head = head.removeprefix(BYTE_ORDER_MARK)
    if not _OPENING.match(head):
        return False
    first, second, *_ = [*head.strip().split(b"\n", 2), b""]
    whole_line = second[:1] + second.rstrip()[-1:] in (b"{}", b"[]")
    return first.strip() == b"[" or not whole_line


def split_document(content: bytes, source: str) -> Iterator[Lines]:
    """The top-level values, or an array's elements, each at the line on which it starts."""
    if len(content) > MAX_DOCUMENT_BYTES:
        limit = MAX_DOCUMENT_BYTES // 2**20
        raise InputError(f"{source}: a JSON document over {limit} MiB must be saved as JSON Lines")
    values, positions, at, line = _values(content, source), [], 0, 1
    for value in values:
        start = content.find(value, at)
        line += content.count(b"\n", at, start)
        positions.append(line)
        line += value.count(b"\n")
        at = start + len(value)
    for first in range(0, len(values), _VALUES_AT_ONCE):
        lines = positions[first : first + _VALUES_AT_ONCE]
        place = partial(_place, source, lines)
        yield Lines.of_values(values[first : first + _VALUES_AT_ONCE], place)


def _place(source: str, lines: list[int], index: int) -> tuple[str, int]:
    return source, lines[index]


def _values(content: bytes, source: str) -> list[bytes]:
    values: list[bytes] = []
    try:
        for raw in _VALUES.decode_lines(content.removeprefix(BYTE_ORDER_MARK)):
            is_array = memoryview(raw)[0] == ord("[")
            values += map(bytes, _ARRAY.decode(raw) if is_array else [raw])
    except RecursionError:
        raise InputError(f"{source}: nested over {MAX_NESTING} levels deep") from None
    except ValueError as error:
        byte = re.search(r"byte (\d+)", str(error))
        line = content.count(b"\n", 0, int(byte[1]) if byte else None) + 1
        raise InputError(f"{source}:{line}: {describe_fault(error)}") from error
    return values
