"""The talkers in ODAS's track format, for programs such as odas_web and odas_ros."""

import json
import math
import socket

from steadybeam.constants import HOP
from steadybeam.inputs import Block
from steadybeam.results import Result, Talker
from steadybeam.sinks.live import ReconnectingSink
from steadybeam.system.ports import parse_address

DEFAULT_PORT = 9000
_SLOTS = 4
_TIMEOUT_S = 1.0
_EMPTY = {"id": 0, "tag": "", "x": 0.0, "y": 0.0, "z": 0.0, "activity": 0.0}


class OdasTracks(ReconnectingSink):
    """Like ODAS, it is the TCP client. Unlike ODAS, it carries on while nobody listens."""

    def __init__(self, address: str = str(DEFAULT_PORT)) -> None:
        self._address = host, port = parse_address(address, DEFAULT_PORT)
        self._slots = [0] * _SLOTS
        super().__init__(f"the ODAS listener at {host}:{port}", 2 * _TIMEOUT_S, required=False)

    def _connect(self) -> None:
        self._socket = socket.create_connection(self._address, _TIMEOUT_S)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)

    def _disconnect(self) -> None:
        self._socket.close()

    def _send(self, block: Block, result: Result) -> None:
        talkers = {talker.id: talker for talker in result.talkers}
        self._assign_slots(talkers)
        sources = ",\n        ".join(json.dumps(_source(talkers[id]) if id else _EMPTY) for id in self._slots)
        hops = (result.start + len(result.audio)) // HOP
        # Its readers find the end of a message by its line breaks, so these are where ODAS puts them.
        self._socket.sendall(f'{{\n    "timeStamp": {hops},\n    "src": [\n        {sources}\n    ]\n}}\n'.encode())

    def _assign_slots(self, talkers: dict[int, Talker]) -> None:
        """A talker keeps their slot, unless they are silent and it is needed for someone who is not."""

        def claim(id: int) -> tuple[bool, bool, bool]:
            return talkers[id].target, talkers[id].activity > 0.5, id in self._slots

        chosen = sorted(talkers, key=claim, reverse=True)[:_SLOTS]
        newcomers = [id for id in reversed(chosen) if id not in self._slots]
        self._slots = [id if id in chosen else newcomers.pop() if newcomers else 0 for id in self._slots]


def _source(talker: Talker) -> dict[str, object]:
    azimuth_rad, elevation_rad = math.radians(talker.azimuth_deg), math.radians(talker.elevation_deg)
    return {
        "id": talker.id,
        "tag": "dynamic",
        "x": round(math.cos(elevation_rad) * math.cos(azimuth_rad), 3),
        "y": round(math.cos(elevation_rad) * math.sin(azimuth_rad), 3),
        "z": round(math.sin(elevation_rad), 3),
        "activity": round(talker.activity, 3),
    }
