"""A session at a glance. Displays work this out in their own threads, so it costs the audio nothing."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import RATE
from steadybeam.live.session import Session, Tally
from steadybeam.results import Result

FLOOR_DBFS = -100.0
_LEVEL_S = 0.05
_QUIET_INPUT_S = 1.0


@dataclass(frozen=True)
class Status:
    result: Result
    mics_dbfs: list[float]
    output_dbfs: float
    load: float
    shedding: bool
    tally: Tally
    input_away: bool
    faults: list[str]


def read_status(session: Session) -> Status | None:
    """None until the first block has come."""
    recent = list(session.recent)
    if not recent:
        return None
    count = round(_LEVEL_S * RATE)
    mics = np.concatenate([block.audio[-count:] for block, _ in recent])[-count:]
    output = np.concatenate([result.audio[-count:] for _, result in recent])[-count:]
    away = time.monotonic() - session.fed_s > _QUIET_INPUT_S
    return Status(
        result=recent[-1][1],
        mics_dbfs=[FLOOR_DBFS if away else _dbfs(mic) for mic in mics.T],
        output_dbfs=FLOOR_DBFS if away else _dbfs(output),
        load=session.meter.load,
        shedding=session.meter.shedding,
        tally=replace(session.tally),
        input_away=away,
        faults=session.faults,
    )


def describe_state(result: Result) -> str:
    """What the output follows, in plain words. Bearings are the array's."""
    target = result.target
    who = "someone" if target.id is None else f"talker {target.id}"
    where = ""
    if target.world_azimuth_deg is not None:
        where = f" at {result.to_array_deg(target.world_azimuth_deg):+.0f}°"
    return {
        "open": "open to everyone",
        "waiting": f"waiting for someone{where}",
        "locked": f"locked on {who}",
        "held": f"holding {who} until they finish",
        "lost": f"cannot find {who}{where and ', last heard'}{where}",
    }[target.state]


def _dbfs(audio: NDArray[np.float32]) -> float:
    power = float(audio.var()) if len(audio) else 0.0  # Some microphones have more DC than sound.
    return round(10 * math.log10(max(power, 10 ** (FLOOR_DBFS / 10))), 1)
