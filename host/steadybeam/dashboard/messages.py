"""What the server tells the page."""

import json
import time
from dataclasses import asdict
from typing import Any

from steadybeam.array import MicArray
from steadybeam.constants import RATE
from steadybeam.dashboard.speaking import Speaking
from steadybeam.live.status import Status
from steadybeam.results import Result, apart_deg
from steadybeam.sinks.track_lines import tracks_json


def array_message(array: MicArray, replay: bool) -> str:
    return json.dumps(
        {"type": "array", "name": array.name, "mics": array.mics.tolist(), "rate": RATE, "replay": replay}
    )


def refusal_message(text: str) -> str:
    return json.dumps({"type": "refusal", "text": text})


def status_message(status: Status | None, speaking: Speaking) -> str:
    """There is one even before any audio, so that the page can tell a silent input from a stalled program."""
    sent_s = round(time.monotonic(), 3)
    if status is None:
        return json.dumps({"type": "idle", "sent_s": sent_s, "input_away": True})
    result, echo = status.result, status.result.echo
    tracks = json.loads(tracks_json(result))
    for talker in tracks["talkers"]:
        talker["speaking"], talker["since_s"] = speaking.state(talker["id"], tracks["time_s"])
    message = {
        "type": "status",
        "sent_s": sent_s,
        **{key: tracks[key] for key in ("time_s", "heading_deg", "talkers")},
        "target": asdict(result.target) | _place(result, result.target.world_azimuth_deg),
        "kept_out": _kept_out(result),
        "mics_dbfs": status.mics_dbfs,
        "output_dbfs": status.output_dbfs,
        "echo": echo and asdict(echo) | {"verdict": echo.verdict, "remedy": echo.remedy},
        "load": round(status.load, 4),
        "shedding": status.shedding,
        "gaps": status.tally.gaps,
        "lost_s": status.tally.lost / RATE,
        "dropped_s": status.tally.dropped / RATE,
        "input_away": status.input_away,
        "faults": status.faults,
    }
    return json.dumps(message)


def _place(result: Result, world_deg: float | None) -> dict[str, float | None]:
    azimuth_deg = None if world_deg is None else round(result.to_array_deg(world_deg), 3)
    return {"azimuth_deg": azimuth_deg, "world_azimuth_deg": world_deg}


def _kept_out(result: Result) -> list[dict[str, Any]]:
    """The user's ignored bearings, each of which stands for the sources near it, and then music and noise."""
    bearings, sounding = result.ignored_world_deg, set()
    others: list[dict[str, Any]] = []
    for source in result.interferers:
        if source.kind != "ignored":
            others.append(asdict(source) | {"id": f"{source.kind}-{len(others)}"})
        elif source.sounding and bearings:
            sounding.add(min(bearings, key=lambda near: apart_deg(near, source.world_azimuth_deg)))
    ignored = [
        {"id": f"ignored-{index}", "kind": "ignored", "sounding": bearing in sounding, **_place(result, bearing)}
        for index, bearing in enumerate(bearings)
    ]
    return ignored + others
