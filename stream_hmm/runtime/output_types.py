"""Everything that a deployment can put on its output topic, by monitor and by `type`."""

from typing import Any, get_args

from stream_hmm.custom.outputs import CustomOutput
from stream_hmm.rumours.outputs import RumourOutput
from stream_hmm.runtime.drift_output import ModelDrift
from stream_hmm.search.outputs import SearchOutput

AnyOutput = RumourOutput | SearchOutput | CustomOutput | ModelDrift
OUTPUTS: dict[str, Any] = {
    "rumours": RumourOutput | ModelDrift,
    "search": SearchOutput | ModelDrift,
    "custom": CustomOutput | ModelDrift,
}


def output_types(monitor: str) -> dict[str, Any]:
    """The `TypedDict`, or the union of them, behind each value of `type`.

    >>> output_types("rumours")["rumour.flag"].__name__
    'RumourFlag'
    """
    types: dict[str, Any] = {}
    for output in get_args(OUTPUTS[monitor]):
        (name,) = get_args(output.__annotations__["type"])
        types[name] = types.get(name, output) | output
    return types
