"""Text on its way to a terminal, where a user's control characters must not act."""

import logging
import re

import click

# C0 and C1 controls, line separators, direction overrides, and bytes that were not text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""Spell out control characters.

    >>> print(printable("red\x1b[31m\n"))
    red\x1b[31m\n
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def tell(message: str) -> None:
    """One line on standard error."""
    click.echo(printable(message), err=True)


class _Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def log_to_stderr() -> None:
    """Show the package's warnings and notices as plain lines."""
    logger = logging.getLogger("stream_hmm")
    logger.handlers, logger.propagate = [_Teller()], False
    logger.setLevel(logging.INFO)
