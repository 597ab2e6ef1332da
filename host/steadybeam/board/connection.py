"""One opening of the board's port: commands out, packets in."""

import os
import select
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from steadybeam.board.greeting import Greeting
from steadybeam.board.ports import open_port
from steadybeam.errors import SteadybeamError
from steadybeam_protocol import messages
from steadybeam_protocol.framing import Decoder
from steadybeam_protocol.lines import encode_line

if TYPE_CHECKING:
    from steadybeam_protocol.framing import Packet

# Ctrl-B and Ctrl-D: they restart a board that mpremote has left at a prompt. Running firmware ignores them.
_LEAVE_PROMPT = b"\x02\x04\r\n"
_GREETING_TIMEOUT_S = 1.0
_START_TIMEOUT_S = 3.0
_MOST_BYTES = 1 << 16


class Connection:
    """Greets the board, which stops any stream. Methods raise OSError once the port has gone."""

    def __init__(self, path: str, attempts: int = 6) -> None:
        self.path = path
        self._port = open_port(path)
        self._decoder = Decoder()
        self._early: list[Packet] = []
        self._bytes = 0
        try:
            self.greeting = self._greet(attempts)
        except BaseException:
            self._port.close()
            raise

    def start(self, slots: int) -> None:
        """The board's STARTED is the first packet that `receive` then gives."""
        for _ in range(2):
            self.take_counts()
            self.send(messages.START, bytes([slots]))
            self._early = self._await((messages.STARTED, messages.ERROR), _START_TIMEOUT_S)
            if self._early and self._early[0][1] == messages.ERROR:
                raise SteadybeamError(f"the board cannot start ({error_text(self._early[0][2])}): flash it again")
            if self._early:
                return
        raise SteadybeamError(f"the board on {self.path} greets but does not start: unplug it and plug it in again")

    def send(self, kind: int, payload: bytes = b"") -> None:
        self._port.write(encode_line(kind, payload))

    def receive(self, timeout_s: float = 0.0) -> "list[Packet]":
        """What has arrived, after waiting at most so long for its first byte."""
        packets, self._early = self._early, []
        data, port = b"", self._port.fileno()  # pyserial's own `read` costs more than decoding what it brings.
        while len(data) < _MOST_BYTES and select.select([port], [], [], 0 if packets or data else timeout_s)[0]:
            if not (more := os.read(port, _MOST_BYTES)):
                raise OSError(f"{self.path} has hung up")
            data += more
        self._bytes += len(data)
        return packets + self._decoder.feed(data)

    def take_counts(self) -> tuple[int, int]:
        """Bytes, and stretches of damage among them, since the last call."""
        counts = self._bytes, self._decoder.damaged
        self._bytes = self._decoder.damaged = 0
        return counts

    def close(self) -> None:
        with suppress(OSError):
            self.send(messages.STOP)
        self._port.close()

    def _greet(self, attempts: int) -> Greeting:
        for attempt in range(attempts):
            # The empty line ends whatever an earlier host left unfinished.
            self._port.write(_LEAVE_PROMPT if attempt % 3 == 1 else b"\r\n")
            self.send(messages.HELLO)
            for version, _, payload in self._await((messages.GREETING,), _GREETING_TIMEOUT_S)[:1]:
                return Greeting.parse(version, payload)
        raise SteadybeamError(
            f"nothing greets on {self.path}: check that this is the board's port, and run `steadybeam flash`"
        )

    def _await(self, kinds: tuple[int, ...], timeout_s: float) -> "list[Packet]":
        """The first packet of these kinds and those that came with it after, or nothing."""
        self._early = []
        deadline = time.monotonic() + timeout_s
        while True:
            left_s = deadline - time.monotonic()
            packets = self.receive(max(0.0, left_s))
            if left_s <= 0:
                packets += self._decoder.flush()
            for at, (_, kind, _) in enumerate(packets):
                if kind in kinds:
                    return packets[at:]
            if left_s <= 0:
                return []


def error_text(payload: bytes) -> str:
    return ascii(payload[1:].decode(errors="replace"))[1:-1]
