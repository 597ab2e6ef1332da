"""What all live sinks have in common: none of them can make the audio wait."""

import logging
import math
import threading
import time
from abc import ABC, abstractmethod
from typing import Protocol

from steadybeam.constants import RATE
from steadybeam.errors import SteadybeamError
from steadybeam.inputs import Block
from steadybeam.results import Result
from steadybeam.system.backlog import Backlog
from steadybeam.system.reminder import Reminder

log = logging.getLogger(__name__)

DISK_LIMIT_S = 30.0
"""How much audio may wait for a disk. A memory card can stall for many seconds."""
_RETRY_S = 1.0


class Sink(Protocol):
    def write(self, block: Block, result: Result) -> None:
        """Takes a block and what the engine made of it. It must return at once."""

    def close(self) -> None: ...


class ThreadedSink(ABC):
    """Delivers in a thread of its own. When more than `limit_s` of audio waits, the oldest is dropped and counted.

    While nothing waits and delivery is sure to be quick, it is done at once, and the thread sleeps on.
    Subclasses call this constructor last, since it starts the thread.
    """

    _tick_s: float | None = None
    """How often `_tick` is called while the thread has nothing to deliver."""
    _gather_s = 0.0
    """How long the thread lets blocks gather after a delivery, where nobody waits for them."""

    def __init__(self, name: str, limit_s: float) -> None:
        self.name = name
        self.error: Exception | None = None
        """What ended delivery for good."""
        self._limit_s = limit_s
        self._waiting: Backlog[tuple[Block, Result]] = Backlog(limit_s * RATE)
        self._skipped = 0
        self._delivering = threading.Lock()
        self._reminder = Reminder(log)
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    @property
    def dropped_samples(self) -> int:
        return self._waiting.dropped + self._skipped

    def write(self, block: Block, result: Result) -> None:
        if self._waiting.idle and self._delivering.acquire(False):
            try:
                if self._deliver_at_once(block, result):
                    return
            except (SteadybeamError, OSError):
                pass  # The thread will meet the same error, and deal with it.
            finally:
                self._delivering.release()
        dropped = self._waiting.dropped
        self._waiting.put((block, result), len(block.audio))
        if self._waiting.dropped > dropped:
            self._reminder.warn("%s is not keeping up, and misses some of the output", self.name)

    def close(self) -> None:
        """Delivers what still waits, but gives up on a listener that is stuck."""
        self._waiting.close()
        self._thread.join(self._limit_s + 1)

    def _deliver_at_once(self, block: Block, result: Result) -> bool:
        """In the audio's thread, so only if it cannot wait. Returns whether it did."""
        return False

    def _tick(self) -> None:  # noqa: B027
        """Most have nothing to do."""

    @abstractmethod
    def _deliver(self, block: Block, result: Result) -> None: ...

    @abstractmethod
    def _release(self) -> None: ...

    def _work(self) -> None:
        try:
            try:
                while not self._waiting.finished:
                    waiting = self._waiting.take(self._tick_s)
                    with self._delivering:
                        for block, result in waiting:
                            self._deliver(block, result)
                        if not waiting:
                            self._tick()
                    if self._gather_s:
                        time.sleep(self._gather_s)
            finally:
                self._waiting.close()
                self._release()
        except (SteadybeamError, OSError) as error:
            self.error = error
            log.warning("%s has stopped: %s", self.name, error)


class ReconnectingSink(ThreadedSink):
    """Skips the output while its listener or device is away, and tries again every second."""

    def __init__(self, name: str, limit_s: float, *, required: bool) -> None:
        """If it is `required`, failing to connect now is an error."""
        self._connected = required
        self._failed_s = -math.inf
        if required:
            self._connect()
        super().__init__(name, limit_s)

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _send(self, block: Block, result: Result) -> None: ...

    @abstractmethod
    def _disconnect(self) -> None: ...

    def _deliver(self, block: Block, result: Result) -> None:
        try:
            if not self._connected and time.monotonic() - self._failed_s > _RETRY_S:
                self._connect()
                self._connected = True
                log.info("%s is connected", self.name)
            if self._connected and len(result.audio):
                self._send(block, result)
        except (SteadybeamError, OSError) as error:
            if self._connected or self._failed_s == -math.inf:
                log.warning("%s is away (%s); trying again every second", self.name, error)
            self._release()
            self._failed_s = time.monotonic()

    def _release(self) -> None:
        if self._connected:
            self._connected = False
            self._disconnect()
