"""What the commands that are short-lived clients of Kafka have in common."""

import signal

from stream_hmm.garbage import collect_garbage_rarely


def prepare_client() -> None:
    """Quiet retries, a SIGTERM that winds down as Ctrl-C does, and little garbage collection."""
    from stream_hmm.runtime.kafka.connection import quieten_client_logs

    quieten_client_logs()
    # A shell starts a background job with SIGINT ignored, and asyncio then leaves it so.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    collect_garbage_rarely()
