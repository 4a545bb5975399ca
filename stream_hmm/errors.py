"""The errors that a user can act on."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """Bad data, a bad setting or a bad model. The message names the cause and the place."""


def explain(error: "ValidationError", most: int = 3) -> str:
    """Put a failed validation on one line, each fault behind the name of its field.

    Values are left out, as they may be secrets or a user's text.
    """
    faults = []
    for fault in error.errors(include_url=False, include_input=False)[:most]:
        place = ".".join(map(str, fault["loc"]))
        unknown = fault["type"] == "extra_forbidden"
        cause = "unknown key" if unknown else fault["msg"].removeprefix("Value error, ")
        faults.append(f"{place}: {cause}" if place else cause)
    if error.error_count() > most:
        faults.append(f"and {error.error_count() - most} more")
    return "; ".join(faults)
