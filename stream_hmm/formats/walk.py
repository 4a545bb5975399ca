"""One pass over every file of a recording."""

from collections.abc import Iterator, Sequence

from stream_hmm.formats.contents import read_file
from stream_hmm.formats.decoded import Decoded
from stream_hmm.formats.files import Input
from stream_hmm.formats.mapping import FieldMapping
from stream_hmm.formats.platforms.platform import Platform
from stream_hmm.formats.reader import Reader
from stream_hmm.formats.settings import InputSettings
from stream_hmm.stream.report import Progress
from stream_hmm.stream.schema import Schema


class Walk:
    def __init__(
        self,
        inputs: Sequence[Input],
        schema: Schema,
        settings: InputSettings,
        labels: bool,
        progress: Progress,
    ) -> None:
        self._inputs = inputs
        self._schema = schema
        self._settings = settings
        self._labels = labels
        self._progress = progress
        self._readers: dict[str, Reader] = {}

    def decoded(self) -> Iterator[tuple[Reader, Decoded]]:
        done, total = 0, sum(path.size for path in self._inputs)
        for path in self._inputs:
            for file in path.files():
                for reader, cells, ledger in read_file(file, self._reader):
                    yield reader, reader.events(cells, ledger)
                    self._progress("Reading", done + path.done, total)
            done += path.size

    def _reader(self, platform: Platform) -> Reader:
        if platform.name not in self._readers:
            mapping = FieldMapping(self._schema, self._settings, platform, self._labels)
            self._readers[platform.name] = Reader(mapping)
        return self._readers[platform.name]
