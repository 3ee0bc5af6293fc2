"""Shows the twin to RViz: markers, and frames where tf2_msgs is installed."""

import importlib.util

import mujoco
import numpy as np
from geometry_msgs.msg import Transform, TransformStamped, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from hardware_profiles.links import LinkPoses
from hardware_profiles.schema import Profile
from sim_bridge.twin.model import TwinModel
from twinloop_io.ros import names, qos
from twinloop_io.ros.basic import header, points_to_msg, pose_to_msg
from twinloop_io.ros.node import CellNode
from twinloop_types.geometry import Array, Pose
from twinloop_types.images import MAIN_CAMERA
from twinloop_types.motion import TwinState

_PERIOD_S = 0.2
_ROUND = {
    int(mujoco.mjtGeom.mjGEOM_SPHERE): Marker.SPHERE,
    int(mujoco.mjtGeom.mjGEOM_CAPSULE): Marker.CYLINDER,
    int(mujoco.mjtGeom.mjGEOM_CYLINDER): Marker.CYLINDER,
}
"""Every other shape, meshes included, is drawn as its bounding box."""


class Display:
    """It does no work while nobody listens."""

    def __init__(self, node: CellNode, profile: Profile, model: TwinModel) -> None:
        self._profile, self._model, self._due_s = profile, model, -np.inf
        self._markers = node.create_publisher(MarkerArray, names.MARKERS, qos.reliable(1))
        self._frames = None
        if importlib.util.find_spec("tf2_msgs"):
            self._links = LinkPoses(profile)
            self._tf_message = importlib.import_module("tf2_msgs.msg").TFMessage
            self._frames = node.create_publisher(self._tf_message, names.TF, qos.reliable(10))

    def show(self, state: TwinState, seen_m: Array) -> None:
        if state.stamp_s < self._due_s:
            return
        self._due_s, stamped = state.stamp_s + _PERIOD_S, header(state.stamp_s, self._profile.frame)
        if self._markers.get_subscription_count():
            ropes = [
                _line(stamped, "twin rope", state.rope_points_m, (0.9, 0.35, 0.1, 1.0)),
                _line(stamped, "seen rope", seen_m, (0.1, 0.8, 0.3, 0.6)),
            ]
            self._markers.publish(MarkerArray(markers=[*self._solids(stamped), *ropes]))
        if self._frames and self._frames.get_subscription_count():
            self._frames.publish(self._tf_message(transforms=self._transforms(stamped, state)))

    def _solids(self, stamped: Header) -> list[Marker]:
        model, data, geoms = self._model.primitives()
        markers = []
        for geom in geoms:
            centre_m, halves_m = model.geom_aabb[geom].reshape(2, 3)
            if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_PLANE:
                centre_m, halves_m = (
                    np.array([0, 0, -0.005]),
                    np.append(model.geom_size[geom, :2], 0.005),
                )
            frame = Pose(data.geom_xpos[geom], data.geom_xmat[geom].reshape(3, 3))
            material = model.geom_matid[geom]
            rgba = model.mat_rgba[material] if material >= 0 else model.geom_rgba[geom]
            markers.append(
                Marker(
                    header=stamped,
                    ns="twin",
                    id=geom,
                    type=_ROUND.get(int(model.geom_type[geom]), Marker.CUBE),
                    pose=pose_to_msg(Pose(frame.apply(centre_m), frame.rotation)),
                    scale=_vector(2 * halves_m),
                    color=_color(rgba.tolist()),
                )
            )
        return markers

    def _transforms(self, stamped: Header, state: TwinState) -> list[TransformStamped]:
        """Under names of our own, so that they cannot fight robot_state_publisher's."""
        profile, fixtures = self._profile, self._model.told.fixtures
        poses = {
            "twinloop_tool": state.cell_from_tool,
            **{f"twinloop_{each.name}".replace(" ", "_"): each.pose for each in fixtures},
            **{
                _camera_frame(name): self._links.cell_from_camera(camera, state.measured_rad)
                for name, camera in profile.cameras.items()
            },
        }
        if profile.frame != profile.arm.base_frame:
            poses[profile.arm.base_frame] = profile.cell.base_pose.pose
        return [
            TransformStamped(
                header=stamped,
                child_frame_id=name,
                transform=Transform(
                    translation=_vector(pose.position_m), rotation=pose_to_msg(pose).orientation
                ),
            )
            for name, pose in poses.items()
            if pose
        ]


def _camera_frame(name: str) -> str:
    return "twinloop_camera" if name == MAIN_CAMERA else f"twinloop_camera_{name}"


def _line(stamped: Header, name: str, points_m: Array, rgba: tuple[float, ...]) -> Marker:
    return Marker(
        header=stamped,
        ns=name,
        type=Marker.LINE_STRIP,
        action=Marker.ADD if len(points_m) else Marker.DELETE,
        points=points_to_msg(points_m),
        scale=Vector3(x=0.006),
        color=_color(list(rgba)),
    )


def _vector(values: Array) -> Vector3:
    return Vector3(**dict(zip("xyz", values.tolist(), strict=True)))


def _color(rgba: list[float]) -> ColorRGBA:
    return ColorRGBA(**dict(zip("rgba", rgba, strict=True)))
