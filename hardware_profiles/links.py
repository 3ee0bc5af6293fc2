"""Where the robot's links, and the cameras on them, are at given joint positions."""

import mujoco

from hardware_profiles.mounting import body_pose, link_of, mounted_spec
from hardware_profiles.schema import Camera, Profile
from twinloop_types.geometry import IDENTITY, Array, Pose


class LinkPoses:
    def __init__(self, profile: Profile) -> None:
        self._model = model = mounted_spec(profile).compile()
        self._data = mujoco.MjData(model)
        self._qpos = [model.joint(name).qposadr[0] for name in profile.arm.names]

    def pose(self, link: str | None, joints_rad: Array) -> Pose:
        """Of a body or a site, in the cell. With no link it is the cell's own frame."""
        if link is None:
            return IDENTITY
        self._data.qpos[self._qpos] = joints_rad
        mujoco.mj_kinematics(self._model, self._data)
        body, body_from_link = link_of(self._model, link)
        return body_pose(self._data, body) @ body_from_link

    def cell_from_camera(self, camera: Camera, joints_rad: Array) -> Pose:
        return self.pose(camera.link, joints_rad) @ camera.optical_pose.pose
