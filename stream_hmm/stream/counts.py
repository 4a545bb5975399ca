"""Where every record went."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

_MOST_CAUSES = 100
_CAUSE_CHARACTERS = 80


@dataclass(slots=True)
class Counts:
    """Each record read is processed, ignored, a duplicate or rejected. `evicted` counts keys."""

    processed: int = 0
    duplicate: int = 0
    rejected: int = 0
    evicted: int = 0
    ignored: dict[str, int] = field(default_factory=dict)
    """By cause, such as the name of an unmapped action."""

    @property
    def records(self) -> int:
        return self.processed + self.duplicate + self.rejected + sum(self.ignored.values())

    def ignore(self, causes: Mapping[str, int]) -> None:
        for cause, count in causes.items():
            # Causes quote the input, which must not be able to grow this table without end.
            name = cause[:_CAUSE_CHARACTERS]
            if name not in self.ignored and len(self.ignored) >= _MOST_CAUSES:
                name = "others"
            self.ignored[name] = self.ignored.get(name, 0) + count

    def add(self, other: "Counts") -> None:
        self.processed += other.processed
        self.duplicate += other.duplicate
        self.rejected += other.rejected
        self.evicted += other.evicted
        self.ignore(other.ignored)

    def describe_ignored(self, most: int = 20) -> str:
        causes = Counter(self.ignored).most_common()
        listed = ", ".join(f"{cause} ({count:,})" for cause, count in causes[:most])
        return listed + (f" and {len(causes) - most} more" if len(causes) > most else "")

    def __str__(self) -> str:
        return (
            f"{self.records:,} records: {self.processed:,} processed, "
            f"{sum(self.ignored.values()):,} ignored, {self.duplicate:,} duplicate, "
            f"{self.rejected:,} rejected"
        )
