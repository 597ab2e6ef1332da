"""Messages and a live display on standard error."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO

from rich.console import Console
from rich.live import Live
from rich.text import Text

from steadybeam.constants import RATE
from steadybeam.files.wav import write_all
from steadybeam.live.session import Session
from steadybeam.live.status import Status, describe_state, read_status
from steadybeam.results import EchoStatus, Interferer, Result, Talker
from steadybeam.system.backlog import Backlog

_REFRESH_S = 0.2
_MAX_MESSAGES = 200
_CLOSE_TIMEOUT_S = 2.0
_BAR_WIDTH = 24
_RANGE_DB = 80
_ARROWS = "↑↖←↙↓↘→↗"
_HEIGHTS = " ▁▂▃▄▅▆▇█"
_COLOURS = ("cyan", "yellow", "magenta", "green", "blue", "red")


class Terminal(logging.Handler):
    """Prints the package's log and, on a terminal, the session's status. Only its own thread ever waits for stderr."""

    def __init__(self, session: Session, *, display: bool = True) -> None:
        super().__init__()
        self.session = session
        self._messages: Backlog[str] = Backlog(_MAX_MESSAGES)
        console = Console(stderr=True)
        self._display = console if display and console.is_interactive else None
        self._logger = logging.getLogger("steadybeam")
        self._logger.setLevel(logging.INFO)
        self._logger.addHandler(self)
        self._thread = threading.Thread(target=self._show if self._display else self._print, daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        self._messages.put(f"{'warning: ' * (record.levelno >= logging.WARNING)}{record.getMessage()}")

    def close(self) -> None:
        self._logger.removeHandler(self)
        self._messages.close()
        self._thread.join(_CLOSE_TIMEOUT_S)
        super().close()

    def _print(self) -> None:
        with suppress(OSError), FileIO(2, "w", closefd=False) as stderr:  # The run outlives whoever read its log.
            while not self._messages.finished:
                for message in self._messages.take():
                    write_all(stderr, f"{message}\n".encode(errors="replace"))

    def _show(self) -> None:
        live = Live(console=self._display, auto_refresh=False, transient=True, redirect_stdout=False)
        with suppress(OSError), live:
            while not self._messages.finished:
                for message in self._messages.take(0):
                    live.console.print(Text(message, "yellow" if message.startswith("warning") else ""), soft_wrap=True)
                live.update(render(read_status(self.session)), refresh=True)
                time.sleep(_REFRESH_S)


def render(status: Status | None) -> Text:
    lines = [Text("waiting for audio", "dim")] if status is None else _lines(status)
    return Text("\n", no_wrap=True, overflow="crop").join(lines)


def _lines(status: Status) -> Iterator[Text]:
    clock = f"{status.result.start // RATE // 60}:{status.result.start // RATE % 60:02}"
    state = ("no input", "bold red") if status.input_away else _target(status.result)
    yield _line(clock, state, f"   heading {status.result.heading_deg:+4.0f}°")
    yield from map(_talker, status.result.talkers) if status.result.talkers else [_line("talkers", ("none yet", "dim"))]
    yield from map(_interferer, status.result.interferers)
    if ignored_deg := status.result.ignored_world_deg:
        yield _line(
            "ignoring", "   ".join(_direction(status.result.to_array_deg(world_deg)) for world_deg in ignored_deg)
        )
    heights = "".join(_HEIGHTS[round(8 * _share(dbfs))] for dbfs in status.mics_dbfs)
    loudest = max(status.mics_dbfs)
    yield _line("input", _bar(_share(loudest), "white"), f" {loudest:4.0f} dBFS  ", (heights, "dim"))
    yield _line("output", _bar(_share(status.output_dbfs), "green"), f" {status.output_dbfs:4.0f} dBFS")
    yield _line("echo", *_echo(status.result.echo))
    tally = status.tally
    yield _line(
        "load",
        f"{100 * status.load:.0f} %",
        (", shedding work" * status.shedding, "yellow"),
        f"   gaps {tally.gaps}   lost {tally.lost / RATE:.2f} s   dropped {tally.dropped / RATE:.2f} s",
    )


def _line(label: str, *parts: str | Text | tuple[str, str]) -> Text:
    return Text.assemble((f"{label:>10}  ", "dim"), *parts)


def _target(result: Result) -> tuple[str, str]:
    return describe_state(result), "bold yellow" if result.target.state in ("waiting", "lost") else "bold"


def _direction(azimuth_deg: float) -> str:
    return f"{azimuth_deg:+4.0f}° {_ARROWS[round(azimuth_deg / 45) % 8]}"


def _interferer(interferer: Interferer) -> Text:
    state = "kept out" if interferer.sounding else "quiet"
    return _line(interferer.kind, (f"{state:{_BAR_WIDTH}}", "dim"), f" {_direction(interferer.azimuth_deg)}")


def _talker(talker: Talker) -> Text:
    return _line(
        f"talker {talker.id}",
        _bar(talker.activity, _COLOURS[(talker.id - 1) % len(_COLOURS)]),
        f" {_direction(talker.azimuth_deg)}",
        ("  target" * talker.target, "bold"),
        ("  or its mirror image" * talker.ambiguous, "dim"),
    )


def _echo(echo: EchoStatus | None) -> list[str | tuple[str, str]]:
    """The remedy is too long for the display, and is among the messages."""
    if echo is None:
        return ["no playback reference"]
    parts: list[str | tuple[str, str]] = [(echo.verdict, "bold yellow" if echo.remedy else "")]
    if echo.state in ("learning", "cancelling", "weak", "clipped"):
        parts.append(f", {echo.reduction_db:.0f} dB removed")
    if echo.state != "silent":
        parts.append((f"   reference {echo.reference_dbfs:.0f} dBFS", "dim"))
    if echo.delay_ms is not None and not echo.unmatched:
        parts.append((f"   {echo.delay_ms:.0f} ms   {echo.drift_ppm:+.0f} ppm", "dim"))
    return parts


def _share(dbfs: float) -> float:
    return min(max(1 + dbfs / _RANGE_DB, 0), 1)


def _bar(share: float, colour: str) -> Text:
    filled = round(_BAR_WIDTH * share)
    return Text.assemble(("━" * filled, colour), ("─" * (_BAR_WIDTH - filled), "bright_black"))
