"""The live sink that publishes the voice, the talkers and the turns."""

import array
import math
from importlib import import_module
from importlib.util import find_spec

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header, Int16MultiArray, String
from visualization_msgs.msg import Marker, MarkerArray

from steadybeam.constants import HOP, RATE
from steadybeam.inputs import Block
from steadybeam.results import SPEAKING, Result
from steadybeam.ros.markers import pose_towards, source_markers, turn_marker
from steadybeam.ros.stamps import set_stamp
from steadybeam.sinks.live import ThreadedSink
from steadybeam.sinks.pcm import to_pcm
from steadybeam.sources.arrival_clock import ArrivalClock

_LIMIT_S = 5.0
_BEARINGS_S = 0.06
"""Markers cost more than the engine does, so they are not made for every frame."""
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class ResultPublisher(ThreadedSink):
    """A stamp is the ROS time at which the sound arrived. Nothing is built for a topic that has no subscriber."""

    def __init__(self, node: Node, frame_id: str) -> None:
        self._now, self._frame_id = node.get_clock().now, frame_id
        self._clock = ArrivalClock()
        self._samples = node.create_publisher(Int16MultiArray, "~/voice/samples", 100)
        self._talkers = node.create_publisher(MarkerArray, "~/talkers", 10)
        self._target = node.create_publisher(PoseStamped, "~/target", 10)
        self._turns = node.create_publisher(Marker, "~/turns", 100)
        self._state = node.create_publisher(String, "~/target_state", _LATCHED)
        self._stamped = None
        if find_spec("audio_common_msgs"):
            messages = import_module("audio_common_msgs.msg")
            self._stamped = node.create_publisher(messages.AudioDataStamped, "~/voice/audio_stamped", 100)
            form = {"channels": 1, "sample_rate": RATE, "sample_format": "S16LE", "coding_format": "wave"}
            info = node.create_publisher(messages.AudioInfo, "~/voice/audio_info", _LATCHED)
            info.publish(messages.AudioInfo(bitrate=16 * RATE, **form))
        self._shown_s, self._shown_state = -math.inf, ""
        super().__init__("the ROS output", _LIMIT_S)

    def _deliver(self, block: Block, result: Result) -> None:
        self._clock.observe((block.start + len(block.audio)) / RATE, self._now().nanoseconds / 1e9)
        for turn in result.turns:
            self._turns.publish(turn_marker(self._header(turn.end_s or turn.start_s), turn))
        if result.target.state != self._shown_state:
            self._shown_state = result.target.state
            self._state.publish(String(data=result.target.state))
        if len(result.audio):
            self._publish_voice(result)
        if (time_s := (result.start + len(result.audio) + HOP) / RATE) - self._shown_s >= _BEARINGS_S:
            self._shown_s = time_s
            self._publish_bearings(result, self._header(time_s))

    def _publish_voice(self, result: Result) -> None:
        pcm = to_pcm(result.audio)
        if self._samples.get_subscription_count():
            self._samples.publish(Int16MultiArray(data=array.array("h", pcm)))
        if self._stamped and self._stamped.get_subscription_count():
            message = self._stamped.msg_type(header=self._header(result.start / RATE))
            message.audio.data = array.array("B", pcm)
            self._stamped.publish(message)

    def _publish_bearings(self, result: Result, header: Header) -> None:
        if self._talkers.get_subscription_count():
            self._talkers.publish(source_markers(header, result))
        for talker in result.talkers if self._target.get_subscription_count() else ():
            if talker.target and talker.activity > SPEAKING:
                self._target.publish(
                    PoseStamped(header=header, pose=pose_towards(talker.azimuth_deg, talker.elevation_deg))
                )

    def _header(self, time_s: float) -> Header:
        header = Header(frame_id=self._frame_id)
        set_stamp(header.stamp, self._clock.to_host(time_s))
        return header

    def _release(self) -> None:
        """The publishers go with their node."""
