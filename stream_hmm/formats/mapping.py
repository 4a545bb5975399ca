"""Which fields to read, and under which names the records hold them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from stream_hmm.errors import InputError
from stream_hmm.formats.platforms.platform import ONCE, Platform
from stream_hmm.formats.settings import InputSettings
from stream_hmm.stream.schema import Field, Schema

PARENT = "parent_id"
USER = "user"


def fold_header(name: str) -> str:
    """A column's name without the case, spaces and punctuation in which people differ."""
    return re.sub(r"[\W_]+", "", name).casefold() or name.strip()


@dataclass(frozen=True)
class FieldMapping:
    schema: Schema
    settings: InputSettings
    platform: Platform
    labels: bool

    def __post_init__(self) -> None:
        known = [field.name for field in self.schema.fields]
        if unknown := [name for name in self.settings.fields if name not in known]:
            raise InputError(
                f"input.fields: {unknown[0]!r} is not one of {', '.join(known)}. "
                "The event's field goes on the left, and your name for it on the right"
            )
        if self.platform.key not in (None, self.schema.key):
            raise InputError(
                f"the format {self.platform.name} gives events with a {self.platform.key}, "
                f"and this monitor needs a {self.schema.key}"
            )
        if self.infer_key and PARENT not in known and USER not in known:
            raise InputError(f"input.infer_key: these events have no {PARENT} and no {USER}")

    @property
    def infer_key(self) -> bool:
        return self.settings.infer_key or self.platform.infer_key

    @property
    def needs_history(self) -> bool:
        """Whether an event depends on the records before it."""
        return self.infer_key or ONCE in self.platform.derived

    @cached_property
    def paths(self) -> dict[str, tuple[str, ...]]:
        """Where to look for each field, and for whatever else the platform works them out from."""
        paths = {field.name: (field.name,) for field in self.fields} | self.platform.paths
        mapped = {name: (path,) for name, path in self.settings.fields.items() if name in paths}
        return paths | mapped

    @cached_property
    def fields(self) -> list[Field]:
        return [field for field in self.schema.fields if self.labels or not field.label]

    @cached_property
    def follows_parents(self) -> bool:
        return any(field.name == PARENT for field in self.fields)

    @cached_property
    def required(self) -> list[str]:
        inferred = self.schema.key if self.infer_key else None
        return [field.name for field in self.fields if field.required and field.name != inferred]

    @cached_property
    def alternatives(self) -> list[tuple[str, ...]]:
        """Groups of fields, of each of which an event needs one."""
        groups = [self.schema.one_of] if self.schema.one_of else []
        if self.infer_key and not self.follows_parents:
            groups.append((self.schema.key, USER))
        return groups

    def routes(self, name: str) -> list[tuple[str, ...]]:
        """The keys that lead to a field in JSON. A mapped name may also be one key with dots."""
        routes = [tuple(path.split(".")) for path in self.paths[name]]
        if "." in self.settings.fields.get(name, ""):
            routes.append(self.paths[name])
        return routes

    def missing(self, found: Iterable[str]) -> list[tuple[str, ...]]:
        """The needs that these fields leave unmet, each as the fields that would meet it."""
        needs = [(name,) for name in self.required] + self.alternatives
        present = set(found)
        return [names for names in needs if present.isdisjoint(names)]

    def match(self, header: Iterable[str]) -> dict[str, int]:
        """The column of each field that a header has. An exact name wins over a similar one."""
        names = [name.strip() for name in header]
        folded = [fold_header(name) for name in names]
        columns: dict[str, list[int]] = {}
        for name, paths in self.paths.items():
            for path in paths:
                exact = [at for at, other in enumerate(names) if other == path]
                wanted = fold_header(path)
                if found := exact or [at for at, other in enumerate(folded) if other == wanted]:
                    columns.setdefault(name, found)
        for name, found in columns.items():
            if len(found) > 1 and not self.missing(columns):
                raise InputError(f"columns {found[0] + 1} and {found[1] + 1} could both be {name}")
        return {name: found[0] for name, found in columns.items()}
