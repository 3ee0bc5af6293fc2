"""The plant as a process, in real time or setting the time for the others."""

import time

from geometry_msgs.msg import PoseStamped
from rosgraph_msgs.msg import Clock
from twinloop.msg import PlantTruth, TickDone
from twinloop.srv import StageScene

from hardware_profiles.loading import load_profile
from sim_bridge.plant.faults import injected_fault
from sim_bridge.plant.plant import Plant
from sim_bridge.plant.scene import draw_scene
from sim_bridge.ros.other_drivers import UNIDENTIFIED, other_drivers, plant_count
from sim_bridge.ros.plant_topics import PlantTopics
from sim_bridge.ros.truth import truth_to_msg
from sim_bridge.world.cell import TIMESTEP_S
from twinloop_types.errors import CellError, InputError
from twinloop_types.ros import names, qos
from twinloop_types.ros.basic import header, pose_to_msg, to_time
from twinloop_types.ros.node import CellNode

_DISCOVERY_S = 2.5
"""How long to listen for another driver before speaking as one."""
_RECHECK_S = 0.5
_PEER_S = 60.0
_REPEAT_CLOCK_S = 0.1
_MAX_BEHIND_S = 0.1
"""In real time, a machine that falls further behind than this skips the rest."""


class PlantNode(CellNode):
    def __init__(self) -> None:
        super().__init__("plant")
        self._listening_since_s = time.monotonic()
        self._profile = profile = load_profile(self.profile_name)
        seed = self.setting("seed", 0, "The scene until another is staged.")
        fault = self.setting("fault", "none", "The fault injected into that scene.")
        self._peers = set(self.setting("peers", [""], "In lockstep, the roles to wait for.")) - {""}
        scene = draw_scene(profile, seed, eyelet_as_declared=True)
        self._plant = Plant(profile, scene, injected_fault(fault))
        self._time_s = 0.0
        self._behind: set[str] = set()

    def run(self) -> None:
        while time.monotonic() < self._listening_since_s + _DISCOVERY_S:
            if self.stopping():
                return
            time.sleep(0.05)
        self._refuse_company(plants=0, ignored=set())
        topics = PlantTopics(self, self._profile)
        truth = self.create_publisher(PlantTruth, names.PLANT_TRUTH, qos.reliable(50))
        self.create_service(StageScene, names.STAGE_SCENE, self._stage)
        self.create_timer(_RECHECK_S, lambda: self._refuse_company(1, ignored={UNIDENTIFIED}))
        if self.lockstep:
            self._clock_topic = self.create_publisher(Clock, names.CLOCK, qos.reliable(1))
            self.create_subscription(TickDone, names.TICK_DONE, self._on_done, qos.reliable(10))
        self._time_s = self.now_s
        while not self.stopping():
            for _ in range(round(self._profile.control.period_s / TIMESTEP_S)):
                topics.take_commands(self._plant, self._time_s)
                self._advance_time()
                topics.publish(self._plant.step(self._time_s), self._time_s)
            frame = self._profile.frame
            truth.publish(truth_to_msg(self._plant.truth(), self._time_s, frame))
            self.spinner.spin_once(timeout_sec=0)
            if self.lockstep:
                self._wait_for_peers()

    def _advance_time(self) -> None:
        self._time_s += TIMESTEP_S
        if not self.lockstep:
            early_s = self._time_s - self.now_s
            if abs(early_s) > _MAX_BEHIND_S:
                self._time_s = self.now_s
            elif early_s > 0:
                time.sleep(early_s)

    def _wait_for_peers(self) -> None:
        self._behind = set(self._peers)
        started_s = repeat_s = time.monotonic()
        while not self.stopping():
            if time.monotonic() >= repeat_s:
                self._clock_topic.publish(Clock(clock=to_time(self._time_s)))
                repeat_s = time.monotonic() + _REPEAT_CLOCK_S
            if not self._behind:
                return
            if time.monotonic() - started_s > _PEER_S:
                late = " and ".join(sorted(self._behind))
                raise CellError(f"Waited {_PEER_S:g} s for {late} to finish a lockstep tick.")
            self.spinner.spin_once(timeout_sec=_REPEAT_CLOCK_S)

    def _on_done(self, message: TickDone) -> None:
        if message.stamp == to_time(self._time_s):
            self._behind.discard(message.node)

    def _refuse_company(self, plants: int, ignored: set[str]) -> None:
        others = other_drivers(self, self._profile) - ignored
        if plant_count(self, self._profile) > plants:
            others.add("another plant")
        if others:
            raise InputError(
                f"robot:=sim cannot run beside another driver, and ROS domain "
                f"{self.context.get_domain_id()} has one: {', '.join(sorted(others))}. "
                "Set ROS_DOMAIN_ID to a free domain, or use robot:=external to drive that robot."
            )

    def _stage(
        self, request: StageScene.Request, response: StageScene.Response
    ) -> StageScene.Response:
        try:
            scene = draw_scene(self._profile, request.seed)
            self._plant = Plant(self._profile, scene, injected_fault(request.fault))
        except InputError as error:
            response.error = str(error)
            return response
        response.fixture = PoseStamped(
            header=header(self._time_s, self._profile.frame),
            pose=pose_to_msg(scene.told_cell_from_eyelet),
        )
        return response
