"""Builds a `Config`. The command line wins over the environment, and that over the file."""

import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from stream_hmm.config.document import Config
from stream_hmm.errors import InputError, explain

VARIABLE_PREFIX = "STREAM_HMM_"
_BUILT_IN = ("rumours", "search")
_MAX_FILE_BYTES = 1 << 20

Table = dict[str, Any]


def load_config(monitor: str | Path, **overrides: Any) -> Config:
    """The settings for `rumours`, `search` or the path of a TOML file.

    An override is a top-level key or a table, and `settings` stands for the monitor's own table.
    Values of None are left out, so a command can pass on all its options.

    >>> load_config("search", settings={"emit": "alerts"}, model=None).search.emit
    'alerts'
    """
    file = None if monitor in _BUILT_IN else Path(monitor)
    document = _read(file) if file else {"monitor": monitor}
    kind = str(document.get("monitor"))
    document.setdefault("name", Path(monitor).stem.replace(" ", "-") if kind == "custom" else kind)
    variables = _from_environment()
    overrides = {kind if key == "settings" else key: value for key, value in overrides.items()}
    try:
        config = Config.model_validate(_merged(_merged(document, variables), overrides))
    except ValidationError as error:
        first = error.errors()[0]
        place = _variable_behind(first) or file or "settings"
        raise InputError(f"{place}: {explain(error)}{_suggestion(first)}") from None
    config._file = file
    return config


def _read(path: Path) -> Table:
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(f"{path} is over 1 MB: name the monitor first, then its input")
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"the monitor is rumours, search or a TOML file; {path}: {error.strerror}"
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text, which TOML requires") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    if "monitor" not in document:
        raise InputError(f'{path}: start with monitor = "rumours", "search" or "custom"')
    for place, annotation in _keys(Config):
        if Path in (annotation, *get_args(annotation)):
            _anchor(document, place, path.parent)
    return document


def _anchor(table: Any, place: tuple[str, ...], folder: Path) -> None:
    """Make a path in the file mean the same from any working directory."""
    value = table.get(place[0]) if isinstance(table, dict) else None
    if len(place) > 1:
        _anchor(value, place[1:], folder)
    elif isinstance(value, str):
        table[place[0]] = folder / Path(value).expanduser()


def _from_environment() -> Table:
    """`STREAM_HMM_KAFKA__BOOTSTRAP` is `bootstrap` in `[kafka]`. Lists and tables are JSON."""
    collections = {place for place, annotation in _keys(Config) if _is_collection(annotation)}
    table: Table = {}
    for variable, text in os.environ.items():
        if not variable.startswith(VARIABLE_PREFIX) or not text:
            continue
        place = tuple(variable.removeprefix(VARIABLE_PREFIX).lower().split("__"))
        try:
            value: Any = json.loads(text) if place in collections and text[0] in "[{" else text
        except ValueError as error:
            raise InputError(f"{variable} is not valid JSON: {error}") from error
        for key in reversed(place[1:]):
            value = {key: value}
        table = _merged(table, {place[0]: value})
    return table


def _is_collection(annotation: Any) -> bool:
    origin = getattr(annotation, "__origin__", None)
    return origin in (list, tuple, dict) or any(map(_is_collection, get_args(annotation)))


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Table:
    merged = dict(base)
    for key, value in changes.items():
        if not isinstance(value, dict):
            merged |= {} if value is None else {key: value}
        elif isinstance(merged.get(key), dict):
            merged[key] = _merged(merged[key], value)
        elif table := _merged({}, value):
            merged[key] = table
    return merged


def _keys(section: type[BaseModel]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The place and the type of every setting."""
    for name, field in section.model_fields.items():
        yield (name,), field.annotation
        for option in (field.annotation, *get_args(field.annotation)):
            if isinstance(option, type) and issubclass(option, BaseModel):
                yield from (((name, *place), annotation) for place, annotation in _keys(option))


def _variable_behind(fault: ErrorDetails) -> str | None:
    stem = VARIABLE_PREFIX + "__".join(map(str, fault["loc"])).upper()
    return next((name for name in os.environ if stem in (name, name.rpartition("__")[0])), None)


def _suggestion(fault: ErrorDetails) -> str:
    if fault["type"] != "extra_forbidden":
        return ""
    places = [place for place, _ in _keys(Config)]
    names = get_close_matches(str(fault["loc"][-1]).lower(), {place[-1] for place in places}, 1)
    near = [place for place in places if place[-1] in names]
    same_table = [place for place in near if place[:-1] == fault["loc"][:-1]]
    options = " or ".join(".".join(place) for place in same_table or near)
    return f" (did you mean {options}?)" if options else ""
