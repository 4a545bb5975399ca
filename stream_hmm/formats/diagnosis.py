"""Saying why records do not fit, and which setting would make them."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any

from stream_hmm.formats.mapping import PARENT, USER, FieldMapping
from stream_hmm.formats.platforms.catalogue import recognise

_MOST_LISTED = 30
_DEEPEST = 4
_LONGEST_NAME = 60


def misfit(
    mapping: FieldMapping,
    present: Iterable[str],
    records: Sequence[Sequence[str]],
    missing: Sequence[tuple[str, ...]] = (),
) -> str:
    """Name what is missing, given the fields that are `present` and each record's own names."""
    missing = missing or mapping.missing(present)
    found = list(dict.fromkeys(name for record in records for name in record))
    found.sort(key=lambda name: name.count("."))
    wanted = ", no ".join(" or ".join(_named(mapping, n) for n in names) for names in missing)
    listed = ", ".join(map(printable, found[:_MOST_LISTED])) or "none"
    more = f" and {len(found) - _MOST_LISTED} more" if len(found) > _MOST_LISTED else ""
    fix = _fix(mapping, [names[0] for names in missing], found, records)
    return f"no {wanted}. Fields found: {listed}{more}. {fix}"


def printable(name: str) -> str:
    """A name from the input, fit for a message on a terminal."""
    name = name[:_LONGEST_NAME]
    return name if name.isprintable() else repr(name)


def paths_in(record: dict[str, Any], depth: int = 1) -> Iterator[str]:
    """The dotted path of everything in a JSON object that has a value."""
    for name, value in record.items():
        if value is not None:
            yield name
        if isinstance(value, dict) and depth < _DEEPEST:
            yield from (f"{name}.{path}" for path in paths_in(value, depth + 1))


def _named(mapping: FieldMapping, name: str) -> str:
    paths = mapping.paths[name]
    return name if name in paths or not paths else f"{paths[0]} (for {name})"


def _fix(
    mapping: FieldMapping, missing: list[str], found: list[str], records: Sequence[Sequence[str]]
) -> str:
    if not mapping.schema.time:
        return "Rename the column in this table of labels"
    platform, key = recognise(map(set, records)), mapping.schema.key
    if platform and platform.key != key:
        return f"This is the format {platform.name}, for a monitor of events with a {platform.key}"
    if platform and platform is not mapping.platform:
        return f"Use --format {platform.name}"
    if mapping.platform.key:
        return f"This is not the format {mapping.platform.name}"
    unused = [name for name in found[:1000] if (name,) not in mapping.paths.values()]
    meant = mapping.settings.fields.get(missing[0], missing[0])
    example = printable((get_close_matches(meant, unused, n=1, cutoff=0.65) or ["..."])[0])
    fix = f'Name yours under [input.fields] in a TOML file, as in {missing[0]} = "{example}"'
    if key in missing:
        how = f"follow {PARENT}" if mapping.follows_parents else f"cut by {USER} and idle time"
        fix += f", or set input.infer_key = true to {how}"
    return fix
