import json
import os
import select
import socket
import threading
from contextlib import closing

import numpy as np
import pytest

from benchmarks.live_scene import free_port
from benchmarks.sound_server import wait_until
from live.support import step
from steadybeam.constants import HOP, HOP_S, RATE
from steadybeam.errors import SteadybeamError
from steadybeam.sinks import live
from steadybeam.sinks.odas import OdasTracks
from steadybeam.sinks.pcm import PcmOutput
from steadybeam.sinks.player import Player
from steadybeam.sinks.track_lines import TrackLines

TALKERS = [(7, 45.0, 0.95, True), (9, -90.0, 0.0, False)]


class Ticker(threading.Thread):
    """Keeps writing to a sink, as a session does."""

    def __init__(self, sink):
        super().__init__(daemon=True)
        self.sink, self.stop, self.hops = sink, threading.Event(), 0
        self.start()

    def run(self):
        while not self.stop.wait(0.001):
            self.sink.write(*step(self.hops * HOP, talkers=TALKERS))
            self.hops += 1

    def close(self):
        self.stop.set()
        self.join()
        self.sink.close()


def test_pcm_is_little_endian_clipped_and_keeps_gaps_as_silence(tmp_path):
    with (tmp_path / "pcm").open("wb") as file, closing(PcmOutput(file.fileno(), gain_db=20 * np.log10(2))) as sink:
        sink.write(*step(0, [0.25, -0.9, 0.9]))
        sink.write(*step(40_003, [-0.125]))
    assert np.fromfile(tmp_path / "pcm", "<i2").tolist() == [16384, -32768, 32767, *[0] * 40_000, -8192]


def test_a_ready_pipe_is_written_at_once_and_a_full_one_keeps_the_order():
    reader, writer = os.pipe()
    ramp = np.arange(40_960) % 30_000
    with closing(PcmOutput(writer)) as sink, open(reader, "rb") as pipe:
        wait_until(lambda: sink._waiting.idle)
        for start in range(0, len(ramp), HOP):
            sink.write(*step(start, ramp[start : start + HOP] / 32768))
            assert start or select.select([pipe], [], [], 0)[0]
        assert np.frombuffer(pipe.read(2 * len(ramp)), "<i2").tolist() == ramp.tolist()
    os.close(writer)


def test_a_stuck_reader_loses_old_audio_and_holds_nothing_up(caplog):
    reader, writer = os.pipe()
    sink = PcmOutput(writer)
    for start in range(0, 60 * RATE, HOP):
        sink.write(*step(start))
    assert sink.dropped_samples > 50 * RATE
    assert caplog.text.count("not keeping up") == 1
    os.close(reader)
    sink.close()
    os.close(writer)
    assert isinstance(sink.error, BrokenPipeError)


def test_tracks_are_one_json_object_a_line_and_never_overwrite(tmp_path):
    path = tmp_path / "tracks.jsonl"
    with closing(TrackLines(str(path))) as sink:
        sink.write(*step(0))
        sink.write(*step(HOP, talkers=TALKERS))
    empty, full = map(json.loads, path.read_text().splitlines())
    assert empty == {"time_s": 0.032, "heading_deg": 0, "talkers": []}
    assert full["time_s"] == 0.048
    assert [(t["id"], t["azimuth_deg"], t["activity"], t["target"]) for t in full["talkers"]] == TALKERS
    with pytest.raises(SteadybeamError, match="overwritten"):
        TrackLines(str(path))


def test_tracks_reach_a_ready_pipe_at_once_and_a_full_one_holds_nothing_up(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    crowd = [(10**14 + talker, -179.9, 1.0, False) for talker in range(8)]
    with closing(TrackLines(str(path))) as sink, path.open() as pipe:
        wait_until(lambda: sink._waiting.idle)
        for hop in range(100):
            sink.write(*step(hop * HOP, talkers=crowd))
            assert hop or select.select([pipe], [], [], 0)[0]
        times_s = [json.loads(next(pipe))["time_s"] for _ in range(100)]
    assert np.diff(times_s) == pytest.approx(HOP_S)


def test_a_stuck_client_gets_whole_lines_and_holds_no_other_back():
    address = ("127.0.0.1", free_port())
    with closing(Ticker(TrackLines(f"tcp:{address[1]}"))), socket.socket() as stuck:
        stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stuck.connect(address)
        socket.create_connection(address).close()
        with socket.create_connection(address, 60) as eager, eager.makefile() as lines:
            assert all(json.loads(next(lines))["talkers"] for _ in range(1000))
        with stuck.makefile() as lines:
            times_s = [json.loads(next(lines))["time_s"] for _ in range(600)]
    assert np.diff(times_s).max() > 1


def test_odas_tracks_wait_for_their_listener_and_outlive_it(monkeypatch):
    monkeypatch.setattr(live, "_RETRY_S", 0.01)
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(60)
        with closing(Ticker(OdasTracks(str(listener.getsockname()[1])))) as ticker:
            wait_until(lambda: ticker.hops > 20)
            listener.listen()
            for _ in range(2):
                with listener.accept()[0] as connection, connection.makefile() as stream:
                    text = stream.read(3000)
    first, second = text.split("]\n}\n")[:2]  # As odas_ros splits them.
    assert text.count("}\n{") >= 2  # As odas_web does.
    first, second = json.loads(first + "]}"), json.loads(second + "]}")
    assert second["timeStamp"] > first["timeStamp"] > 0
    assert first["src"] == [
        {"id": 7, "tag": "dynamic", "x": 0.707, "y": 0.707, "z": 0, "activity": 0.95},
        {"id": 9, "tag": "dynamic", "x": 0, "y": -1, "z": 0, "activity": 0},
        *[{"id": 0, "tag": "", "x": 0, "y": 0, "z": 0, "activity": 0}] * 2,
    ]


def test_an_odas_slot_is_kept_until_someone_who_speaks_needs_it():
    silent = [(id, 0, 0, False) for id in (1, 2, 3, 4)]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with closing(OdasTracks(str(listener.getsockname()[1]))) as sink:
            for index, talkers in enumerate([silent, [*silent, (5, 0, 1, True)], [*silent[1:3], (5, 0, 0, False)]]):
                sink.write(*step(index * HOP, talkers=talkers))
        with listener.accept()[0] as connection, connection.makefile() as stream:
            messages = json.loads("[" + stream.read().replace("}\n{", "},{") + "]")
    assert [[slot["id"] for slot in message["src"]] for message in messages] == [
        [1, 2, 3, 4],
        [1, 2, 3, 5],
        [0, 2, 3, 5],
    ]


class ModelledPlayer(Player):
    queued_s = 0.0
    _connect = _disconnect = lambda self: None

    def _queued_s(self):
        return self.queued_s

    def _play(self, audio):
        self.queued_s += len(audio) / RATE


@pytest.mark.parametrize("loud", [False, True])
def test_neither_a_slow_clock_nor_a_stall_makes_a_players_delay_grow(loud):
    queued_s = []
    with closing(ModelledPlayer("model", 0)) as player:
        for index in range(6000):
            level = 0.5 if loud or index % 100 < 70 else 0.001
            player._send(*step(index * HOP, np.full(HOP, level)))
            if not 1000 <= index < 1100:
                player.queued_s = max(player.queued_s - HOP_S * (1 - 500e-6), 0)
            queued_s.append(player.queued_s)
    assert max(queued_s) <= 0.251
    assert max(queued_s[1400:]) < (0.035 if loud else 0.008)
