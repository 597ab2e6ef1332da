"""Sound cards through PortAudio, whose failures all become SteadybeamError."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from steadybeam.errors import SteadybeamError

Direction = Literal["input", "output"]

PERIOD_S = 0.008
_BUFFER_S = {"input": 0.048, "output": 0.032}
"""How long a callback may be kept waiting. With any more for input, ALSA's periods grow longer than a hop."""
_ALSA_ADDRESS = re.compile(r" \(hw:\d+,\d+\)$")

_lock = threading.RLock()
_streams: WeakSet[Any] = WeakSet()


@dataclass(frozen=True)
class Card:
    index: int
    name: str
    channels: int
    default_rate: int

    @property
    def is_hardware(self) -> bool:
        """False for ALSA's plugins, which claim any number of channels."""
        return bool(_ALSA_ADDRESS.search(self.name))

    @property
    def lasting_name(self) -> str:
        """Without the card's number, which may change when it is plugged in again."""
        return _ALSA_ADDRESS.sub("", self.name)


def load_portaudio() -> Any:
    """The sounddevice module."""
    try:
        import sounddevice
    except OSError as error:
        raise SteadybeamError(f"{error}; install it with `sudo apt install libportaudio2`") from error
    return sounddevice


def list_cards(direction: Direction) -> list[Card]:
    with _lock:
        devices = load_portaudio().query_devices()
    cards = [
        Card(device["index"], device["name"], device[f"max_{direction}_channels"], round(device["default_samplerate"]))
        for device in devices
    ]
    return [card for card in cards if card.channels]


def find_card(name: str, direction: Direction) -> Card:
    """By its number, its whole name, or a part of its name that fits no other."""
    cards = list_cards(direction)
    matches = [card for card in cards if name in (str(card.index), card.name, card.lasting_name)]
    if not matches and not name.isdigit():
        matches = [card for card in cards if name.casefold() in card.name.casefold()]
    if len(matches) == 1:
        return matches[0]
    choices = ", ".join(repr(card.name) for card in matches or cards) or "none"
    if matches:
        raise SteadybeamError(f"{name!r} fits several sound cards; name one of {choices}")
    raise SteadybeamError(
        f"no sound {direction} is called {name!r} (found: {choices}); check that it is plugged in and not in use"
    )


def choose_rate(card: Card, direction: Direction, channels: int, wanted: int) -> int:
    """`wanted` if the card can run at it, and otherwise the card's own rate."""
    sounddevice = load_portaudio()
    check = sounddevice.check_input_settings if direction == "input" else sounddevice.check_output_settings
    try:
        with _lock:
            check(card.index, channels, samplerate=wanted)
    except sounddevice.PortAudioError:
        return card.default_rate
    return wanted


def start_stream(
    card: Card, direction: Direction, channels: int, rate: int, callback: Callable[[NDArray[np.float32], bool], Any]
) -> Any:
    """`callback` gets [sample, channel], to read or to fill, and whether input was lost before it. It may only copy."""
    sounddevice = load_portaudio()
    stream_type = sounddevice.InputStream if direction == "input" else sounddevice.OutputStream
    try:
        with _lock:
            stream = stream_type(
                device=card.index,
                channels=channels,
                samplerate=rate,
                blocksize=round(rate * PERIOD_S),
                latency=_BUFFER_S[direction],
                callback=lambda audio, _count, _times, flags: callback(audio, flags.input_overflow),
            )
            _streams.add(stream)
            stream.start()
    except sounddevice.PortAudioError as error:
        raise SteadybeamError(
            f"cannot open {card.name!r} with {channels} channels at {rate} Hz ({error.args[0]});"
            " check the array's channels and rate, and that no other program has the card"
        ) from error
    return stream


def stop_stream(stream: Any) -> None:
    with _lock:
        _streams.discard(stream)
        stream.close()


def rescan() -> None:
    """Finds cards that were plugged in since PortAudio started. That takes a restart, which ends every stream."""
    sounddevice = load_portaudio()
    with _lock:
        for stream in list(_streams):
            stop_stream(stream)
        sounddevice._terminate()
        sounddevice._initialize()
