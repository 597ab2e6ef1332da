"""The two ways to reach a sound input, and the choice between them."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import RATE
from steadybeam.errors import SteadybeamError
from steadybeam.system import portaudio, pulse

_SERVER_PLUGINS = ("default", "pulse", "pipewire")
_RAW_PROFILE = "`pactl set-card-profile CARD pro-audio` on PipeWire, with CARD from `pactl list short cards`"

Deliver = Callable[[NDArray[np.float32], bool], int]
"""Takes [sample, channel], which is only valid during the call, and whether samples were lost before it.

It returns how many more it needs before it can pass anything on. A device may wait until it has that many.
"""


class InputDevice(Protocol):
    name: str
    rate: int
    channels: int

    def start(self, deliver: Deliver) -> None:
        """May be called again after `stop`, when the device has been lost."""

    def stop(self) -> None: ...


class CardInput:
    def __init__(self, card: portaudio.Card, channels: int, rate: int | None) -> None:
        self.name = card.name
        self.channels = channels
        self.rate = rate or portaudio.choose_rate(card, "input", channels, RATE)
        self._card = card
        self._stream: Any = None
        self._restarting = False

    def start(self, deliver: Deliver) -> None:
        if self._restarting:
            portaudio.rescan()
            same_place = [card for card in portaudio.list_cards("input") if card.name == self.name]
            self._card = same_place[0] if same_place else portaudio.find_card(self._card.lasting_name, "input")
        self._restarting = True
        self._stream = portaudio.start_stream(self._card, "input", self.channels, self.rate, deliver)

    def stop(self) -> None:
        if self._stream:
            portaudio.stop_stream(self._stream)
            self._stream = None


class PulseInput:
    """A source of the sound server, which resamples it. Asking for its own channel map keeps it from mixing channels.

    `order` picks the channels that are delivered.
    """

    rate = RATE

    def __init__(self, name: str, channel_map: tuple[str, ...], order: tuple[int, ...]) -> None:
        self.name = name
        self.channels = len(order)
        self._order = None if order == tuple(range(len(channel_map))) else np.array(order, np.intp)
        self._channel_map = channel_map
        self._running: tuple[pulse.PulseStream, threading.Thread] | None = None

    def start(self, deliver: Deliver) -> None:
        # PipeWire would record from the default source in place of one that is missing.
        if self.name not in [source.name for source in pulse.list_sources()]:
            raise SteadybeamError(f"the sound server has no source {self.name!r}; see `pactl list short sources`")
        stream = pulse.PulseStream(self.name, self._channel_map, round(1000 * portaudio.PERIOD_S))
        reader = threading.Thread(target=self._read, args=(stream, deliver), name=self.name, daemon=True)
        self._running = stream, reader
        reader.start()

    def _read(self, stream: pulse.PulseStream, deliver: Deliver) -> None:
        data, width, wanted = b"", len(self._channel_map), 0
        while more := stream.read(4 * width * wanted - len(data)):
            data += more
            if count := len(data) // (4 * width):
                audio = np.ndarray((count, width), np.float32, data)
                wanted = deliver(audio if self._order is None else audio.take(self._order, axis=1), False)
                data = data[4 * width * count :]

    def stop(self) -> None:
        if self._running:
            stream, reader = self._running
            self._running = None
            stream.stop()
            reader.join()
            stream.close()


def find_input(name: str | None, channels: int, rate: int | None) -> InputDevice:
    """A sound server's source or a card, by name. With no name, the only hardware that has enough channels."""
    sources = _server_sources()
    if name is None:
        name = _only_fitting(sources, channels)
    for source in sources:
        if source.name == name:
            return _server_input(source, channels)
    card = portaudio.find_card(name, "input")
    _require_channels(card.name, card.channels, channels)
    if sources and not card.is_hardware:
        # ALSA's plugin records from the server's default source, which the virtual microphone may be about to become.
        default = os.environ.setdefault("PULSE_SOURCE", pulse.pactl("get-default-source").strip())
        for source in sources if card.name in _SERVER_PLUGINS else []:
            if source.name == default and source.card_order != tuple(range(len(source.channel_map))):
                return _server_input(source, channels)  # The plugin would give its channels as the profile has them.
    return CardInput(card, channels, rate)


def find_monitor(sink: str) -> InputDevice:
    """What a sink of the sound server plays, in stereo. `default` is the sink that is the default now."""
    if sink == "default":
        sink = pulse.pactl("get-default-sink").strip()
    monitors = [source.name for source in pulse.list_sources() if source.name.endswith(".monitor")]
    name = sink.removesuffix(".monitor") + ".monitor"
    if name not in monitors:
        raise SteadybeamError(f"the sound server has no output {sink!r}; name one of: {', '.join(monitors)}")
    return PulseInput(name, ("front-left", "front-right"), (0, 1))


def describe_devices() -> list[str]:
    """One line for each name that can be given as a device."""
    lines = [f"input   {len(source.card_order):3} channels  {source.name}" for source in _server_sources()]
    for direction in ("input", "output"):
        lines += [f"{direction:7} {card.channels:3} channels  {card.name}" for card in portaudio.list_cards(direction)]
    return lines


def _server_input(source: pulse.PulseSource, channels: int) -> PulseInput:
    _require_channels(source.name, len(source.card_order), channels)
    return PulseInput(source.name, source.channel_map, source.card_order)


def _server_sources() -> list[pulse.PulseSource]:
    with suppress(SteadybeamError):  # Cards work without a sound server.
        return pulse.list_sources()
    return []


def _only_fitting(sources: list[pulse.PulseSource], channels: int) -> str:
    """The server's view comes first, since it may hold the card."""
    names = [source.name for source in sources if source.is_hardware and len(source.card_order) >= channels]
    names = names or [
        card.name for card in portaudio.list_cards("input") if card.is_hardware and card.channels >= channels
    ]
    if len(names) == 1:
        return names[0]
    if names:
        raise SteadybeamError(f"several inputs fit the array; choose with --device: {', '.join(map(repr, names))}")
    raise SteadybeamError(
        f"no sound card has the array's {channels} channels; plug it in, or give --device, --board or --replay"
        " (`steadybeam run --print devices` lists the cards)."
        f" If it is listed with too few channels, choose its raw profile: {_RAW_PROFILE}"
    )


def _require_channels(name: str, present: int, needed: int) -> None:
    if present < needed:
        raise SteadybeamError(
            f"{name!r} has {present} input channels and the array needs {needed};"
            f" choose another device, a firmware that gives the raw microphones, or the raw profile ({_RAW_PROFILE})"
        )
