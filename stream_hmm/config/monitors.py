"""From a `Config` to its monitor, model, training and evaluation.

Each is imported when it is asked for, as training brings in libraries that replay does not need.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import polars as pl

from stream_hmm.config.document import Config
from stream_hmm.errors import InputError
from stream_hmm.stored import ModelFile, read_model_document
from stream_hmm.stream.monitor import Monitor
from stream_hmm.stream.report import Progress, Report, no_progress

_CLASS_PREFIXES = {"rumours": "Rumour", "search": "Search", "custom": "Custom"}


def load_model(config: Config) -> ModelFile:
    model_type = _model_type(config.monitor)
    if config.model is None and config.monitor == "custom":
        raise InputError("a custom monitor has no bundled model: run `train`, then pass --model")
    variant = {"encoder": True} if config.monitor == "rumours" and config.rumours.encoder else {}
    model: ModelFile = (
        model_type.load(config.model) if config.model else model_type.bundled(**variant)
    )
    return model


def load_any_model(path: Path) -> ModelFile:
    """The model in a file, whichever monitor it is for."""
    monitor = str(read_model_document(path).get("monitor"))
    if monitor not in _CLASS_PREFIXES:
        raise InputError(f"{path} is not a model file: it names no known monitor")
    model: ModelFile = _model_type(monitor).load(path)
    return model


def monitor_factory(config: Config) -> Callable[[], Monitor[Any]]:
    """Load the model once; each call of the result makes a monitor with no open keys."""
    monitor_type = _part(config.monitor, f"monitor:{_CLASS_PREFIXES[config.monitor]}Monitor")
    return partial(monitor_type, load_model(config), config.settings)


def train(
    config: Config, events: pl.DataFrame, progress: Progress = no_progress
) -> tuple[ModelFile, Report]:
    model, report = _part(config.monitor, "training:train")(events, config.settings, progress)
    return model, report


def evaluate(config: Config, events: pl.DataFrame, progress: Progress = no_progress) -> Report:
    report: Report = _part(config.monitor, "evaluation:evaluate")(events, config.settings, progress)
    return report


def _model_type(monitor: str) -> Any:
    return _part(monitor, f"model:{_CLASS_PREFIXES[monitor]}Model")


def _part(monitor: str, name: str) -> Any:
    return resolve_name(f"stream_hmm.{monitor}.{name}")
