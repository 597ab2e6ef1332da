"""PulseAudio, and PipeWire through its PulseAudio server, by way of `pactl` and `pacat`.

A stream in a process of its own keeps time while the interpreter is busy, and cannot hang this one.
"""

import json
import os
import re
import shutil
import socket
import subprocess
from dataclasses import dataclass
from itertools import takewhile

from steadybeam.constants import RATE
from steadybeam.errors import SteadybeamError

_TIMEOUT_S = 5.0
_READ_BYTES = 1 << 16
_MOVED = b"Stream moved"
_USB_ORDER = ("front-left", "front-right", "front-center", "lfe", "rear-left", "rear-right", "side-left", "side-right")
_ROUTED_PROFILE = re.compile(r"surround-?(21|41|50|51|71)")


@dataclass(frozen=True)
class PulseSource:
    name: str
    channel_map: tuple[str, ...]
    is_hardware: bool
    properties: dict[str, str]

    @property
    def card_order(self) -> tuple[int, ...]:
        """The source's channel for each of the card's own, as far as it has them all.

        PipeWire's surround profiles open a USB card through ALSA's `surround51` or `surround71`. Their tables in
        USB-Audio.conf swap channels 2, 3 with 4, 5, and the smaller profiles then leave some out.
        """
        is_usb = self.properties.get("device.bus") == "usb" or self.name.startswith("alsa_input.usb-")
        profile = [self.name, *(self.properties.get(key, "") for key in ("device.profile.name", "api.alsa.path"))]
        if not is_usb or self.name.endswith(".monitor") or not _ROUTED_PROFILE.search(" ".join(profile)):
            return tuple(range(len(self.channel_map)))
        return tuple(map(self.channel_map.index, takewhile(self.channel_map.__contains__, _USB_ORDER)))


def _environment() -> dict[str, str]:
    return {**os.environ, "LC_ALL": "C"}  # Their messages are read here, so they may not be translated.


def pactl(*arguments: str) -> str:
    if not shutil.which("pactl"):
        raise SteadybeamError("pactl is missing; install it with `sudo apt install pulseaudio-utils`, also on PipeWire")
    try:
        done = subprocess.run(
            ["pactl", *arguments],
            capture_output=True,
            errors="replace",
            env=_environment(),
            timeout=_TIMEOUT_S,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired as error:
        raise SteadybeamError(f"the sound server gave no answer in {_TIMEOUT_S:g} s; restart it") from error
    if done.returncode:
        reason = done.stderr.strip().partition("\n")[0]
        raise SteadybeamError(
            f"`pactl {arguments[0]}` failed ({reason}); check that PipeWire or PulseAudio runs for this user"
        )
    return done.stdout


def list_sources() -> list[PulseSource]:
    return [
        PulseSource(
            source["name"],
            tuple(source["channel_map"].split(",")),
            "HARDWARE" in source["flags"] and not source["name"].endswith(".monitor"),
            source["properties"] or {},
        )
        for source in json.loads(pactl("--format=json", "list", "sources"))
    ]


class PulseStream:
    """Float32 at 16 kHz from one source. It ends when the device goes."""

    def __init__(self, device: str, channel_map: tuple[str, ...], latency_ms: int) -> None:
        command = [
            "pacat",
            "--record",
            "--raw",
            "--verbose",
            f"--device={device}",
            "--format=float32ne",
            f"--rate={RATE}",
            f"--channels={len(channel_map)}",
            f"--channel-map={','.join(channel_map)}",
            f"--latency-msec={latency_ms}",
            "--process-time-msec=4",
            "--client-name=Steadybeam",
            "--property=node.dont-reconnect=true",
        ]
        self._audio, theirs = socket.socketpair()  # Unlike a pipe, it can wait for a number of bytes.
        with theirs:
            # Its own session keeps Ctrl-C away from it. It ends with its socket, should this process be killed.
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=theirs.fileno(),
                stderr=subprocess.PIPE,
                bufsize=0,
                env=_environment(),
                start_new_session=True,
            )
        assert self._process.stderr
        self._messages = self._process.stderr
        self._said = b""
        os.set_blocking(self._messages.fileno(), False)

    def read(self, size: int) -> bytes:
        """Waits for `size` bytes if that is positive, and otherwise for any. Empty once the stream has ended."""
        data = self._audio.recv(size, socket.MSG_WAITALL) if size > 0 else self._audio.recv(_READ_BYTES)
        return b"" if self._has_moved() else data

    def stop(self) -> None:
        """Ends the stream, and with it a `read` in another thread."""
        self._process.kill()

    def close(self) -> None:
        with self._audio, self._process:
            self.stop()

    def _has_moved(self) -> bool:
        """A server moves the streams of a lost device to another, which is the wrong microphone."""
        self._said = self._said[-len(_MOVED) :] + (self._messages.read(_READ_BYTES) or b"")
        return _MOVED in self._said
