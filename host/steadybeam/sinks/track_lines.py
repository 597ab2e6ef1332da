"""The talkers as JSON lines."""

import os
import socket
from contextlib import suppress
from io import FileIO
from pathlib import Path

from steadybeam.constants import HOP, RATE
from steadybeam.errors import SteadybeamError
from steadybeam.files.paths import about
from steadybeam.files.private import open_private
from steadybeam.files.wav import write_all
from steadybeam.inputs import Block
from steadybeam.results import TRACK_ROW, Result
from steadybeam.sinks.live import ThreadedSink
from steadybeam.system.pipes import PipeRoom
from steadybeam.system.ports import listen_if_tcp

_LIMIT_S = 2.0
_MAX_CLIENTS = 16
_SEND_BUFFER_BYTES = 1 << 16
_LONGEST_LINE = 2048
_FORMATS = {"i": "%d", "f": "%.3f", "b": "%s"}
_TALKER = ", ".join(f'"{name}": {_FORMATS[TRACK_ROW[name].kind]}' for name in (TRACK_ROW.names or ())[1:])


def tracks_json(result: Result) -> str:
    """Who is where, at the end of a result. Rounding dictionaries for `json` would cost a third of the engine."""
    rows = result.newest.tolist()
    time_s = rows[0][0] if rows else (result.start + len(result.audio) + HOP) / RATE
    talkers = ", ".join([f"{{{_TALKER % row[1:]}}}" for row in rows]).lower()
    return f'{{"time_s": {time_s:.3f}, "heading_deg": {result.heading_deg:.3f}, "talkers": [{talkers}]}}'


class TrackLines(ThreadedSink):
    """A line every 16 ms, to standard output (`-`), a new file or a named pipe, or each client of `tcp:PORT`."""

    def __init__(self, place: str) -> None:
        self._output = open_lines(place)
        super().__init__("the track output", _LIMIT_S)

    def _deliver_at_once(self, block: Block, result: Result) -> bool:
        if is_ready := self._output.is_ready():
            self._deliver(block, result)
        return is_ready

    def _deliver(self, block: Block, result: Result) -> None:
        if len(result.audio) and len(block.audio):  # The flush at the end brings audio, but no new frame.
            self._output.write(f"{tracks_json(result)}\n".encode())

    def _release(self) -> None:
        self._output.close()


def open_lines(place: str) -> "_File | _Clients":
    """Where lines go: `-`, a new file, a named pipe, or each client of `tcp:PORT`."""
    server = listen_if_tcp(place)
    return _Clients(server) if server else _File(place)


class _File:
    def __init__(self, path: str) -> None:
        with about(Path(path)):
            if os.path.isfile(path) and os.path.getsize(path):
                raise SteadybeamError("it exists and would be overwritten: give a new name")
            # Read as well as written, a named pipe needs no reader to open, and outlives those that it has.
            self._file = FileIO(os.dup(1), "w") if path == "-" else open_private(path, "w+")
        self._room = PipeRoom(self._file.fileno())

    def is_ready(self) -> bool:
        return self._room.takes(_LONGEST_LINE)

    def write(self, line: bytes) -> None:
        write_all(self._file, line)

    def close(self) -> None:
        self._file.close()


class _Clients:
    """A client that falls behind misses whole lines, and holds no other back."""

    def __init__(self, server: socket.socket) -> None:
        server.setblocking(False)
        self._server = server
        self._unsent: dict[socket.socket, bytes] = {}

    def is_ready(self) -> bool:
        return True

    def write(self, line: bytes) -> None:
        with suppress(OSError):
            while True:  # Lines may be rare, so all who have come since the last one must get this one.
                self._admit(self._server.accept()[0])
        for client, rest in list(self._unsent.items()):
            data = rest or line
            try:
                sent = client.send(data)
                self._unsent[client] = data[sent:]
            except BlockingIOError:
                continue
            except OSError:
                del self._unsent[client]
                client.close()

    def _admit(self, client: socket.socket) -> None:
        if len(self._unsent) == _MAX_CLIENTS:
            return client.close()
        client.setblocking(False)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
        self._unsent[client] = b""

    def close(self) -> None:
        for connection in (self._server, *self._unsent):
            connection.close()
