"""Real-time hidden Markov monitors for conversation threads and search sessions.

Names are imported at first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stream_hmm.config.loading import load_config
    from stream_hmm.config.monitors import evaluate, monitor_factory, train
    from stream_hmm.custom.model import CustomModel
    from stream_hmm.custom.monitor import CustomMonitor
    from stream_hmm.custom.settings import CustomSettings
    from stream_hmm.errors import InputError
    from stream_hmm.rumours.model import RumourModel
    from stream_hmm.rumours.monitor import RumourMonitor
    from stream_hmm.rumours.settings import RumourSettings
    from stream_hmm.runtime.files.sources import read_events
    from stream_hmm.runtime.kafka.subscribe import subscribe
    from stream_hmm.search.model import SearchModel
    from stream_hmm.search.monitor import SearchMonitor
    from stream_hmm.search.settings import SearchSettings

_HOMES = {
    "CustomModel": "custom.model",
    "CustomMonitor": "custom.monitor",
    "CustomSettings": "custom.settings",
    "InputError": "errors",
    "RumourModel": "rumours.model",
    "RumourMonitor": "rumours.monitor",
    "RumourSettings": "rumours.settings",
    "SearchModel": "search.model",
    "SearchMonitor": "search.monitor",
    "SearchSettings": "search.settings",
    "evaluate": "config.monitors",
    "load_config": "config.loading",
    "monitor_factory": "config.monitors",
    "read_events": "runtime.files.sources",
    "subscribe": "runtime.kafka.subscribe",
    "train": "config.monitors",
}
__all__ = [
    "CustomModel",
    "CustomMonitor",
    "CustomSettings",
    "InputError",
    "RumourModel",
    "RumourMonitor",
    "RumourSettings",
    "SearchModel",
    "SearchMonitor",
    "SearchSettings",
    "evaluate",
    "load_config",
    "monitor_factory",
    "read_events",
    "subscribe",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
