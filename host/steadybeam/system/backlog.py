"""The queue between any two threads."""

import threading
from collections import deque
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Backlog(Generic[Item]):
    """Never makes its producer wait: past `limit`, the oldest items go and their sizes are added to `dropped`.

    It has one consumer, who waits on a bare lock: a `Condition` would cost a dozen Python calls for each block.
    """

    def __init__(self, limit: float) -> None:
        self.dropped = 0
        self.idle = False
        """Whether the consumer has dealt with everything, and waits for more."""
        self._limit = limit
        self._items: deque[Item] = deque()
        self._sizes: deque[int] = deque()
        self._size = 0
        self._closed = False
        self._lock = threading.Lock()
        self._bell = threading.Lock()

    def put(self, item: Item, size: int = 1) -> None:
        with self._lock:
            if self._closed:
                return
            self._items.append(item)
            self._sizes.append(size)
            self._size += size
            while self._size > self._limit and len(self._items) > 1:
                self._items.popleft()
                oldest = self._sizes.popleft()
                self._size -= oldest
                self.dropped += oldest
            self._wake()

    def take(self, timeout_s: float | None = None) -> list[Item]:
        """Everything that waits, oldest first. Empty after a timeout, or once `finished`."""
        with self._lock:
            if self._items or self._closed or timeout_s == 0:
                return self._drain()
            self._bell.acquire(False)
            self.idle = True
        self._bell.acquire(True, -1 if timeout_s is None else max(timeout_s, 0))
        with self._lock:
            self.idle = False
            return self._drain()

    def close(self) -> None:
        """Takes no more items. Those that wait can still be taken."""
        with self._lock:
            self._closed = True
            self._wake()

    @property
    def finished(self) -> bool:
        return self._closed and not self._items

    def _wake(self) -> None:
        if self.idle:
            self.idle = False
            self._bell.release()

    def _drain(self) -> list[Item]:
        items = list(self._items)
        self._items.clear()
        self._sizes.clear()
        self._size = 0
        return items
