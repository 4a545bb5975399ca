"""Values on their way to a reader, at a terminal or in a report."""

import re

# C0 and C1 controls, line separators, direction overrides, and what is not text at all.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    r"""Spell out control characters.

    >>> print(printable("red\x1b[31m\n"))
    red\x1b[31m\n
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def format_cell(value: str | float | None) -> str:
    """A table's cell.

    >>> [format_cell(value) for value in (1234.5, 0.00002, None, 7)]
    ['1,234.500', '2.0e-05', '', '7']
    """
    if isinstance(value, float):
        return f"{value:,.3f}" if value == 0 or abs(value) >= 0.001 else f"{value:.1e}"
    return "" if value is None else printable(str(value))
