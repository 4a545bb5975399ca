"""Every platform, by name and by the look of its records."""

from collections.abc import Iterable

from stream_hmm.formats.platforms.platform import Platform

PLATFORMS: dict[str, Platform] = {}


def recognise(records: Iterable[set[str]]) -> Platform | None:
    """The platform of the first record whose top-level fields give it away."""
    for fields in records:
        for platform in PLATFORMS.values():
            if any(signature <= fields for signature in platform.signatures):
                return platform
    return None
