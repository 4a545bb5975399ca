"""Reports rejected records, and keeps them where the user asks."""

import base64
import json
import logging

from stream_hmm.formats.decoded import Reject
from stream_hmm.runtime.files.output_file import OutputFile

_SHOWN = 20
_EXCERPT_BYTES = 200

log = logging.getLogger(__name__)


class RejectLog:
    """Logs the first few, or all of them where the input cannot be read again."""

    def __init__(self, file: OutputFile | None = None, *, show_all: bool = False) -> None:
        self._file = file
        self._show_all = show_all and file is None
        self._seen = 0

    def __call__(self, reject: Reject) -> None:
        self._seen += 1
        if self._file:
            with self._file.writing() as file:
                file.write(_as_json(reject))
        if self._seen <= _SHOWN or self._show_all:
            excerpt = reject.raw[:_EXCERPT_BYTES].decode(errors="backslashreplace")
            log.warning("rejected %s | %s", reject, excerpt)
        elif self._seen == _SHOWN + 1:
            kept = "written to the rejects file" if self._file else "counted; --rejects keeps them"
            log.warning("further rejects are %s", kept)


def _as_json(reject: Reject) -> bytes:
    record = {
        "source": reject.source,
        "position": reject.position,
        "reason": reject.reason,
        "raw_base64": base64.b64encode(reject.raw).decode(),
    }
    return json.dumps(record).encode() + b"\n"
