"""The table that keeps the dashboard's memory bounded."""

from collections import OrderedDict
from typing import Generic, TypeVar

Item = TypeVar("Item")
MOST_ROWS = 100
"""How many of a view's threads or sessions a page is sent."""


class Recent(OrderedDict[str, Item], Generic[Item]):
    """Forgets the key that was put longest ago once it is full, and counts how many it forgot."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self.most = most
        self.forgotten = 0

    def put(self, key: str, item: Item) -> None:
        self[key] = item
        self.move_to_end(key)
        if len(self) > self.most:
            self.popitem(last=False)
            self.forgotten += 1
