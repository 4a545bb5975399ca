"""Files that outlive a run: versioned, validated on load and written atomically."""

import hashlib
import json
import os
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from stream_hmm.errors import InputError, explain


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path`, so that a crash at any moment leaves the old content or the new."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


class ModelFile(BaseModel):
    """A monitor's fitted model, as one JSON document.

    A subclass pins `monitor` and `format_version` to literals.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    monitor: str
    format_version: int

    @cached_property
    def fingerprint(self) -> str:
        """Sixteen hex digits that name this model in outputs and saved state."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path), self.model_dump_json(indent=1).encode() + b"\n")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        document = read_model_document(Path(path))
        monitor = cls.model_fields["monitor"].default
        version = cls.model_fields["format_version"].default
        if document.get("monitor", monitor) != monitor:
            raise InputError(f"{path} is a model for {document['monitor']!r}, not {monitor!r}")
        if isinstance(found := document.get("format_version"), int) and found > version:
            raise InputError(f"{path} has model format {found}: upgrade stream-hmm to read it")
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            raise InputError(f"{path} is not a valid model: {explain(error)}") from error


def read_model_document(path: Path) -> dict[str, object]:
    """The JSON object in a model file, not yet validated."""
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a model file: {error}") from error
    if not isinstance(document, dict):
        raise InputError(f"{path} is not a model file: it holds no JSON object")
    return document
