"""The garbage collector's setting for commands that work in large batches."""

import gc


def collect_garbage_rarely() -> None:
    """Imports and batches make many objects without cycles, which it would keep visiting."""
    gc.freeze()
    gc.set_threshold(200_000)
