"""From a frame of the robot as ROS names it, to the one in which a profile places a camera."""

import mujoco

from hardware_profiles.mounting import body_pose, link_of, mounted_spec
from hardware_profiles.schema import Camera, Profile
from twinloop_types.errors import InputError
from twinloop_types.geometry import IDENTITY, Pose


def mount_from_frame(profile: Profile, camera: Camera, frame: str) -> Pose:
    """Raises InputError unless the frame is known, and is rigid with what holds the camera."""
    frame, cell, known = frame.lstrip("/"), profile.cell, _rigid_frames(profile, camera.link)
    if not camera.link:
        known |= {profile.arm.base_frame.lstrip("/"): cell.base_pose.pose}
        known |= {cell.frame.lstrip("/"): IDENTITY} if cell.frame else {}
    if frame not in known:
        holder = f"the camera's link, {camera.link}" if camera.link else "the cell"
        raise InputError(
            f"the profile has no frame {frame!r:.80} that is rigid with {holder}. If it is the "
            f"very same frame as one of these, say so with --robot-frame: {', '.join(known)}."
        )
    return known[frame]


def _rigid_frames(profile: Profile, link: str | None) -> dict[str, Pose]:
    """A longer tool moves the model's hand, and not the frames that the robot's driver gives."""
    tool = profile.cell.tool.model_copy(update={"extension_m": None})
    bare = profile.model_copy(update={"cell": profile.cell.model_copy(update={"tool": tool})})
    ours, theirs = _frames(profile), _frames(bare)
    theirs[profile.arm.tool_site] = ours[profile.arm.tool_site]
    weld, mount = ours[link] if link else (0, IDENTITY)
    return {name: mount.inverse() @ pose for name, (on, pose) in theirs.items() if on == weld}


def _frames(profile: Profile) -> dict[str, tuple[int, Pose]]:
    """Each body and site: the body that it is rigid with, and its pose in one posture."""
    spec = mounted_spec(profile)
    mujoco.mj_kinematics(model := spec.compile(), data := mujoco.MjData(model))
    names = [each.name for each in (*spec.bodies[1:], *spec.sites) if each.name]
    return {
        name: (int(model.body_weldid[body]), body_pose(data, body) @ within)
        for name in names
        for body, within in [link_of(model, name)]
    }
