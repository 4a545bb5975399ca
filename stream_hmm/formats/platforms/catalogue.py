"""Every platform, by name and by the look of its records."""

from collections.abc import Iterable

from stream_hmm.formats.platforms.jetstream import JETSTREAM
from stream_hmm.formats.platforms.mastodon import MASTODON
from stream_hmm.formats.platforms.platform import Platform
from stream_hmm.formats.platforms.reddit import REDDIT
from stream_hmm.formats.platforms.search_logs import SOWIPORT, UBI
from stream_hmm.formats.platforms.x import X_V1, X_V2

PLATFORMS = {p.name: p for p in (X_V1, X_V2, JETSTREAM, MASTODON, REDDIT, UBI, SOWIPORT)}


def recognise(records: Iterable[set[str]]) -> Platform | None:
    """The platform of the first record whose fields give it away."""
    for fields in records:
        for platform in PLATFORMS.values():
            if any(signature <= fields for signature in platform.signatures):
                return platform
    return None
