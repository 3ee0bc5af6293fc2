"""The plant in a node, as a driver that the other nodes cannot tell from a real one."""

import time
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Self

from twinloop import msg
from twinloop.msg import PlantTruth
from twinloop.srv import StageScene

from hardware_profiles.schema import Profile
from sim_bridge.plant.faults import NO_FAULT
from sim_bridge.plant.plant import Plant
from sim_bridge.plant.scene import Scene
from sim_bridge.ros.company import PLANT_ALONE, real_robots
from sim_bridge.ros.drivers import playable
from sim_bridge.ros.other_drivers import UNIDENTIFIED, command_channel, other_drivers, plant_count
from sim_bridge.ros.plant_clock import PlantClock
from sim_bridge.ros.plant_commands import PlantCommands, check_playable
from sim_bridge.ros.plant_controls import PlantControls
from sim_bridge.ros.plant_topics import PlantTopics
from sim_bridge.ros.truth import truth_to_msg
from sim_bridge.world.cell import TIMESTEP_S
from twinloop_io.ros import names, qos
from twinloop_io.ros.entities import poses_to_msg
from twinloop_io.ros.messages import parameters_from_msg, parameters_to_msg
from twinloop_io.ros.node import CellNode
from twinloop_io.ros.part import Health, Part
from twinloop_types.errors import InputError

_DISCOVERY_S = 2.5
"""How long after its start the node listens for another driver, before it speaks as one."""
_RECHECK_S = 0.5
_CALLBACKS_A_PERIOD = 8


class PlantPart(Part):
    sets_time = True

    def __init__(self, node: CellNode, profile: Profile, fingerprint: str) -> None:
        self._node, self._profile = node, playable(profile)
        if self._profile is not profile:
            node.get_logger().info(
                f"control_msgs is not installed, so the gripper is played as "
                f"{self._profile.gripper.driver}, not as {profile.gripper.driver}."
            )
        check_playable(self._profile)
        seed = node.setting("seed", 0, "The scene until another is staged.")
        fault = node.setting("fault", NO_FAULT, "Injected into that scene.")
        skill = node.setting("scene", "", "The skill whose task draws that scene.")
        self._started_with = node.setting("plant", "", "ideal, workshop or a profile's file.")
        self._scene, self._new_plant = self.staged(skill, seed, fault, {}, self._started_with)
        self._announced = self._scene.told if skill else {}
        self._reset()
        self._clock = PlantClock(node)

    @abstractmethod
    def staged(
        self, skill: str, seed: int, fault: str, given: Mapping[str, str], plant: str
    ) -> tuple[Scene, Callable[[], Plant]]:
        """A scene, and what makes a plant of it. With no skill, all is where the profile says."""

    def check_graph(self, running: Self | None) -> None:
        while self._node.age_s < _DISCOVERY_S and not self._node.stopping():
            time.sleep(0.05)
        channel = command_channel(self._profile, "arm")
        is_ours = running is not None and command_channel(running._profile, "arm") == channel
        self._refuse_company(ignored=set(), plants=int(is_ours))

    def connect(self) -> None:
        node = self._node
        self._clock.connect()
        self._topics = PlantTopics(node, self._profile)
        self._commands = PlantCommands(node, self._profile, lambda: self._plant)
        self._controls = PlantControls(node, self._reset)
        self._truth = node.create_publisher(PlantTruth, names.PLANT_TRUTH, qos.reliable(50))
        if self._announced:  # As the person who had set it up would.
            self._told = node.create_publisher(msg.Poses, names.POSES, qos.LATCHED)
            self._told.publish(poses_to_msg(self._announced, self._profile.frame))
        node.create_service(StageScene, names.STAGE_SCENE, self._stage)
        node.every(_RECHECK_S, lambda: self._refuse_company({UNIDENTIFIED}, plants=1))
        node.get_logger().info(PLANT_ALONE)

    def tick(self, now_s: float) -> None:
        """One control period. Any callback may retire this part, so callbacks come last."""
        spinner, clock = self._node.spinner, self._clock
        if not self._controls.may_step():
            spinner.spin_once(timeout_sec=0.02)
            return
        for _ in range(round(self._profile.control.period_s / TIMESTEP_S)):
            self._commands.take(clock.now_s)
            clock.advance()
            readings = self._plant.step(clock.now_s)
            self._topics.publish(readings, self._plant.program_running, clock.now_s)
        self._truth.publish(truth_to_msg(self._plant.truth(), clock.now_s, self._profile.frame))
        clock.wait_for_peers()
        for _ in range(_CALLBACKS_A_PERIOD if self._commands.has_actions else 1):
            spinner.spin_once(timeout_sec=0)

    def take_over(self, previous: Self) -> None:
        self._clock.now_s = previous._clock.now_s

    def health(self) -> Health:
        if not self._plant.world.healthy:
            return Health("ERROR", "the simulation is unstable; reset it")
        return Health("OK", "paused" if self._controls.paused else "simulating")

    def _reset(self) -> None:
        self._plant = self._new_plant()

    def _refuse_company(self, ignored: set[str], plants: int) -> None:
        node, profile = self._node, self._profile
        others = other_drivers(node, profile)
        if not node.shares_graph:
            parts = profile.arm, profile.maybe_gripper
            own = {part.command_topic for part in parts if part and part.driver == "joint_state"}
            others |= real_robots(node, own)
        others -= ignored
        if plant_count(node, profile) > plants:
            others.add("another plant")
        if others:
            raise InputError(
                f"A simulated robot cannot run beside another driver, and ROS domain "
                f"{node.context.get_domain_id()} has one: {', '.join(sorted(others))}. "
                "Set ROS_DOMAIN_ID to a free domain, or use robot:=external to drive that robot."
            )

    def _stage(
        self, request: StageScene.Request, response: StageScene.Response
    ) -> StageScene.Response:
        try:
            given = parameters_from_msg(request.parameters)
            plant = request.plant or self._started_with
            scene, new_plant = self.staged(request.skill, request.seed, request.fault, given, plant)
            self._plant = new_plant()
        except InputError as error:
            response.error = str(error)
            return response
        self._scene, self._new_plant = scene, new_plant
        response.told = poses_to_msg(scene.told, self._profile.frame, self._clock.now_s)
        response.parameters = parameters_to_msg(scene.goal)
        return response
