"""Messages on standard error, where a user's control characters must not act."""

import logging

import click

from stream_hmm.text import printable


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
