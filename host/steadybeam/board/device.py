"""The board as one endless stream, through stalls, resets and unplugging."""

import logging
import os
import struct
import threading
import time
from collections.abc import Callable, Iterator
from typing import Self

from steadybeam.array import MicArray
from steadybeam.board.connection import Connection, error_text
from steadybeam.board.epoch import Epoch
from steadybeam.board.losses import Losses
from steadybeam.board.ports import attached_boards, find_port
from steadybeam.board.slow_link import SLOW_LINK_REMEDY
from steadybeam.board.timeline import Capture, Timeline
from steadybeam.constants import RATE
from steadybeam.errors import SteadybeamError
from steadybeam.system.backlog import Backlog
from steadybeam_protocol import messages
from steadybeam_protocol.messages import BLOCK_SAMPLES, SLOT_COUNTS

_KEEP_ALIVE_S = 1.0
_SILENCE_S = 10.0
_RETRY_S = 0.1
# USB delivers 64 bytes at a time. A short pause between reads saves a thousand wake-ups a second.
_GATHER_S = 0.002
_MOST_UNREAD_BLOCKS = 60 * RATE // BLOCK_SAMPLES
_NOTHING_COUNTED = messages.Status(*[0] * len(messages.Status._fields))

_log = logging.getLogger(__name__)


class Board:
    """Opens and greets the board; `port` is as for `find_port`. With 0 slots, only the IMU is sent.

    `clock` gives seconds. It paces keep-alives and sizes the gap that a reconnection leaves.
    """

    def __init__(self, port: str | os.PathLike[str], slots: int, clock: Callable[[], float] = time.monotonic) -> None:
        if slots not in SLOT_COUNTS:
            raise SteadybeamError(f"slots is {slots}, expected one of {SLOT_COUNTS}")
        self._path = find_port(port)
        self._connection: Connection | None = Connection(self._path)
        self.greeting = self._connection.greeting
        self.losses = Losses()
        self.bytes_received = 0
        self.link_load = 0.0
        """The share of its time that the board spends on writing to USB."""
        self._slots = slots
        self._clock = clock
        self._timeline = Timeline(slots, self.losses)
        self._started = False
        self._epoch = Epoch()
        self._started_s = self._kept_alive_s = self.heard_s = clock()
        self._counted = _NOTHING_COUNTED
        self._lost = False
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._unread: Backlog[Capture] = Backlog(_MOST_UNREAD_BLOCKS)
        self._reader: threading.Thread | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Capture]:
        """Until `close`."""
        while captures := self.take():
            yield from captures

    def start(self) -> None:
        """Returns once the board is sampling. The first `take` or `poll` does this too."""
        with self._lock:
            if self._connection and not self._started:
                self._start(self._connection)
                self._started = True

    def take(self, timeout_s: float | None = None) -> list[Capture]:
        """Waits for blocks, which a thread reads from the port meanwhile. Empty after the timeout, or once closed."""
        if not self._reader:
            self.start()
            self._reader = threading.Thread(target=self._read, name="board", daemon=True)
            self._reader.start()
        captures = self._unread.take(timeout_s)
        if unread := self._unread.dropped - self.losses.unread_blocks:
            self.losses.unread_blocks += unread
            self.losses.samples += unread * BLOCK_SAMPLES
            self.losses.gaps += 1
        return captures

    @property
    def finished(self) -> bool:
        """Whether `take` has given all that it ever will."""
        return self._unread.finished

    def poll(self, timeout_s: float = 0.0) -> list[Capture]:
        """In place of `take`, with no thread: the blocks that have reached the port. Call it at least each second."""
        with self._lock:
            self.start()
            if self._closed.is_set():
                return []
            captures: list[Capture] = []
            try:
                self._exchange(self._connection or self._reconnect(), timeout_s, captures)
            except (OSError, SteadybeamError) as error:
                self._drop(error)
            return captures

    def reset(self) -> None:
        """Restarts the board as its RUN pin would. The stream resumes after a gap."""
        with self._lock:
            if self._connection:
                self._connection.send(messages.RESET)

    def close(self) -> None:
        """From any thread."""
        self._closed.set()
        self._unread.close()
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _read(self) -> None:
        try:
            while not self._closed.is_set():
                captures = self.poll(_RETRY_S)
                for capture in captures:
                    self._unread.put(capture)
                if not captures:  # After a block the port is quiet for a while anyway.
                    time.sleep(_GATHER_S if self._connection else _RETRY_S)
        finally:
            self._unread.close()

    def _start(self, connection: Connection) -> None:
        asked_s = self._clock()
        connection.start(self._slots)
        self.heard_s = self._kept_alive_s = self._clock()
        self._started_s = (asked_s + self.heard_s) / 2  # Between our asking and its answer.

    def _exchange(self, connection: Connection, timeout_s: float, captures: list[Capture]) -> None:
        packets = connection.receive(timeout_s)
        received, damaged = connection.take_counts()
        self.bytes_received += received
        self.losses.damaged += damaged
        for _, kind, payload in packets:
            if kind == messages.IMU:
                self._timeline.take_imu(payload)
            elif kind != messages.PCM:
                self._take_message(kind, payload)
            elif capture := self._timeline.take_pcm(payload):
                captures.append(capture)
        now_s = self._clock()
        if captures:
            self._epoch.observe(self._timeline.position, now_s)
            self.heard_s = now_s
        elif now_s - self.heard_s > _SILENCE_S:
            raise SteadybeamError(f"it has sent no audio for {_SILENCE_S:g} s")
        # Audio received counts as time passed too, since a virtual board may outrun the clock. In real time, that
        # halves the interval.
        self._kept_alive_s -= len(captures) * BLOCK_SAMPLES / RATE
        if now_s - self._kept_alive_s >= _KEEP_ALIVE_S:
            self._kept_alive_s = now_s
            connection.send(messages.KEEP_ALIVE)

    def _take_message(self, kind: int, payload: bytes) -> None:
        if kind == messages.STARTED and len(payload) == struct.calcsize(messages.STARTED_LAYOUT):
            self._timeline.begin(self.greeting, payload, self._epoch.begin(self._started_s))
            self._counted = _NOTHING_COUNTED
        elif kind == messages.STATUS and len(payload) == struct.calcsize(messages.STATUS_LAYOUT):
            self._take_status(messages.Status(*struct.unpack(messages.STATUS_LAYOUT, payload)))
        elif kind == messages.ERROR:
            _log.warning("The board reports: %s", error_text(payload))

    def _take_status(self, status: messages.Status) -> None:
        self.link_load = status.link_permille / 1000
        if (status.overrun_blocks or status.cut_packets) and not (
            self.losses.overrun_blocks or self.losses.cut_packets
        ):
            _log.warning("USB was too slow for the board. If it goes on, %s.", SLOW_LINK_REMEDY)
        for name in vars(self.losses).keys() & status._fields:  # The board's counts start over with each stream.
            vars(self.losses)[name] += getattr(status, name) - getattr(self._counted, name)
        self._counted = status
        if not status.streaming:
            raise SteadybeamError("it has stopped streaming")

    def _reconnect(self) -> Connection:
        # A board that comes back may get another port.
        ports = {number: port for port, number in attached_boards().items()}
        connection = self._connection = Connection(ports.get(self.greeting.serial, self._path), attempts=2)
        if connection.greeting.serial != self.greeting.serial:
            raise SteadybeamError(f"{connection.path} is now another board")
        self.greeting = connection.greeting
        self._start(connection)
        self.losses.reconnects += 1
        self._lost = False
        _log.info("The board is back on %s.", connection.path)
        return connection

    def _drop(self, error: Exception) -> None:
        if not self._lost:
            self._lost = True
            reason = error if isinstance(error, SteadybeamError) else "it was unplugged or reset"
            _log.warning("Lost the board (%s). Waiting for it.", reason)
        if self._connection:
            self._connection.close()
            self._connection = None


def slots_for(array: MicArray) -> int:
    """The fewest that reach all of the array's microphones."""
    last = max(array.mic_channels)
    if last >= max(SLOT_COUNTS):
        raise SteadybeamError(
            f"the array uses channel {last}, but the board has slots 0 to {max(SLOT_COUNTS) - 1}: choose another array"
        )
    return min(count for count in SLOT_COUNTS if count > last)
