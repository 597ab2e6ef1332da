"""One open page."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from websockets.asyncio.server import ServerConnection

from steadybeam.constants import RATE
from steadybeam.dashboard.messages import array_message, refusal_message
from steadybeam.errors import SteadybeamError
from steadybeam.inputs import Block
from steadybeam.live.control import obey
from steadybeam.live.session import Session
from steadybeam.results import Result
from steadybeam.sources.json_lines import Message, number, parse_message
from steadybeam.sources.replay import Replay
from steadybeam.system.backlog import Backlog

INTERVAL_S = 0.05
_AUDIO_LIMIT_S = 0.5


class Viewer:
    """Sends the status as JSON and, only while the page listens, audio as little-endian float32."""

    def __init__(self, connection: ServerConnection, session: Session, status: Callable[[], str]) -> None:
        self._connection = connection
        self._session = session
        self._status = status
        self._listening: object = None
        self._audio: Backlog[NDArray[np.float32]] = Backlog(_AUDIO_LIMIT_S * RATE)

    def hear(self, block: Block, result: Result) -> None:
        """Called from the audio's thread."""
        if self._listening in ("before", "after"):
            audio = block.audio[:, 0] if self._listening == "before" else result.audio
            self._audio.put(audio, len(audio))

    async def attend(self) -> None:
        replay = isinstance(self._session.source, Replay)
        await self._connection.send(array_message(self._session.engine.array, replay))
        while True:
            await self._connection.send(self._status())
            if audio := self._audio.take(0):
                await self._connection.send(np.concatenate(audio).astype("<f4").tobytes())
            with suppress(TimeoutError):
                async with asyncio.timeout(INTERVAL_S):
                    while True:
                        await self._obey(await self._connection.recv())

    async def _obey(self, command: str | bytes) -> None:
        try:
            message = parse_message(command)
            if "listen" in message:
                self._listening = message["listen"]
            else:
                obey(self._session, self._in_array_frame(message))
        except SteadybeamError as error:
            await self._connection.send(refusal_message(str(error)))

    def _in_array_frame(self, message: Message) -> Message:
        """The page names bearings in the room, since the heading that it knows is older than ours."""
        if not self._session.recent:
            return message
        result = self._session.recent[-1][1]
        if "world_azimuth_deg" in message:
            return {"azimuth_deg": result.to_array_deg(number(message, "world_azimuth_deg"))}
        if isinstance(listed := message.get("ignore_world_deg"), list):
            return {"ignore_deg": [result.to_array_deg(number({"a bearing": each}, "a bearing")) for each in listed]}
        return message
