"""`profile import`: what a file says is used, noted as unused, or refused with its line."""

import json
import math

import cv2
import mujoco
import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from hardware_profiles.importers.apply import import_file
from hardware_profiles.importers.kinematics import misplaced_links
from hardware_profiles.importers.values import Options
from hardware_profiles.loading import load_profile
from hardware_profiles.mounting import mounted_spec
from perception_bridge.streams.files import read_intrinsics
from twinloop_cli.main import app
from twinloop_types.errors import InputError
from twinloop_types.images import Intrinsics

JOINTS = "[shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, \
wrist_3_joint]"
RIGHT = math.pi / 2
UR5E = {
    "shoulder": [0, 0, 0.1625, 0, 0, 0],
    "upper_arm": [0, 0, 0, RIGHT, 0, 0],
    "forearm": [-0.425, 0, 0, 0, 0, 0],
    "wrist_1": [-0.3922, 0, 0.1333, 0, 0, 0],
    "wrist_2": [0, -0.0997, 0, RIGHT, 0, 0],
    "wrist_3": [0, 0.0996, 0, RIGHT, math.pi, math.pi],
}


@pytest.fixture
def take(tmp_path, profile):
    """The profile with a file taken in and the notes, or None and the refusal."""

    def take(text, into=None, **options):
        (path := tmp_path / "config.txt").write_text(text)
        base = load_profile(str(into)) if into else profile
        try:
            result, found = import_file(base, path, Options(**options))
        except InputError as error:
            return None, str(error)
        return result if found.override else None, " ".join(found.notes)

    return take


def test_the_command_writes_what_fits_and_passes_its_flags_on(tmp_path):
    (tmp_path / "a.yaml").write_text(LEFT + "joint_limits: {_joint: {max_velocity: 4}}")
    flags = ["--tf-prefix", "elbow", "--namespace", "left", "--loosen-limits", "--json"]
    words = ["import", "ur5e_2f85", f"{tmp_path}/a.yaml", "--out", f"{tmp_path}/b.yaml", *flags]
    (report,) = json.loads(CliRunner().invoke(app, ["profile", *words]).stdout)["imports"]
    assert report["kind"] == "controllers, joint_limits"
    arm = load_profile(f"{tmp_path}/b.yaml").arm
    assert (arm.joints[2].max_velocity_rad_s, arm.command_topic) == (4, "go/joint_trajectory")


def site(tmp_path, text):
    (tmp_path / "site.yaml").write_text(f"extends: ur5e_2f85\n{text}")
    return tmp_path / "site.yaml"


def elbow(entry):
    return f"joint_limits:\n  elbow_joint: {{{entry}}}\n"


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        (elbow("min_position: 0.5"), "range_rad", (0.5, math.pi)),
        (elbow("max_position: 2.5"), "range_rad", (-math.pi, 2.5)),
        (elbow("has_position_limits: true, max_position: 2.5"), "range_rad", (-math.pi, 2.5)),
        (elbow("max_position: 3, soft_upper_limit: 2.8"), "range_rad", (-math.pi, 2.8)),
        (elbow("min_position: !degrees -90"), "range_rad", (-RIGHT, math.pi)),
        (elbow("max_velocity: !radians pi/4"), "max_velocity_rad_s", math.pi / 4),
        (elbow("max_acceleration: 4, max_deceleration: -3"), "max_acceleration_rad_s2", 3),
        (
            elbow("has_acceleration_limits: false, max_acceleration: 0"),
            "max_acceleration_rad_s2",
            5,
        ),
        (elbow("has_position_limits: false, angle_wraparound: true"), "continuous", True),
        ("elbow_joint: {limit: {lower: -1, upper: 2.5, effort: 80}}", "max_effort_nm", 80),
        ("joint_names: [a, elbow_joint]\nmaximum_velocities: [1, 2]", "max_velocity_rad_s", 2),
        (
            "/**: {ros__parameters: {planning.joint_limits.elbow_joint.max_jerk: 9}}",
            "max_jerk_rad_s3",
            9,
        ),
        (
            "controller_manager:\n ros__parameters:\n  update_rate: 500\n"
            "  joint_limits: {elbow_joint: {max_velocity: 1}}",
            "max_velocity_rad_s",
            1,
        ),
    ],
)
def test_a_tighter_limit_is_taken(take, text, key, value):
    assert getattr(take(text)[0].arm.joints[2], key) == pytest.approx(value)


@pytest.mark.parametrize(
    "entry",
    [
        "max_velocity: 100",
        "max_acceleration: 6",
        "max_jerk: 1e4",
        "max_effort: 151",
        "min_position: -4",
        "max_position: 170",
    ],
)
def test_a_limit_is_loosened_only_when_asked(take, profile, entry):
    kept, notes = take(elbow(entry))
    assert kept.arm == profile.arm
    assert "would loosen" in notes
    assert take(elbow(entry), loosen_limits=True)[0].arm != profile.arm


def test_the_tools_limits_only_slow_it(take, profile):
    limited, notes = take(
        "cartesian_limits: {max_trans_vel: 0.1, max_trans_acc: 9, max_rot_vel: 1}"
    )
    assert limited.control.tool_speed_m_s == 0.1
    assert limited.control.tool_acceleration_m_s2 == profile.control.tool_acceleration_m_s2
    assert "max_rot_vel" in notes


def test_a_value_that_does_not_fit_its_tag_is_refused(take):
    assert "not valid YAML" in take(elbow("has_jerk_limits: !!bool maybe"))[1]


def test_a_prefix_is_suggested_and_never_guessed(take):
    text = "joint1: {limit: {velocity: 1}}"
    nothing, notes = take(text, into="fr3_hand")
    assert nothing is None
    assert "--tf-prefix fr3_" in notes
    assert take(text, into="fr3_hand", tf_prefix="fr3_")[0].arm.joints[0].max_velocity_rad_s == 1


def kinematics(links):
    keys = ("x", "y", "z", "roll", "pitch", "yaw")
    entries = {name: dict(zip(keys, map(float, pose), strict=True)) for name, pose in links.items()}
    return yaml.safe_dump({"kinematics": entries}, sort_keys=False)


def arm_with(tmp_path, profile, *swaps):
    text = profile.model.read_text()
    for old, new in swaps:
        assert old in text
        text = text.replace(old, new)
    (tmp_path / "arm.xml").write_text(text)
    return site(tmp_path, "model: arm.xml")


@pytest.mark.parametrize("base_is_kept", [True, False])
def test_a_calibration_puts_the_flange_where_the_file_does(take, tmp_path, profile, base_is_kept):
    random, half_turn = np.random.default_rng(0), ' euler="0 0 3.141592654"'
    moved = [(f'"arm"{half_turn}', '"arm"'), ('"shoulder" pos', f'"shoulder"{half_turn} pos')]
    links = {name: pose + random.uniform(-2e-3, 2e-3, 6) for name, pose in UR5E.items()}
    into = arm_with(tmp_path, profile, *([] if base_is_kept else moved))
    calibrated, _ = take(kinematics(links), into=into)
    model = mounted_spec(calibrated).compile()
    data, turn, flange_m = mujoco.MjData(model), Rotation.from_euler("z", math.pi), np.zeros(3)
    for name, pose in zip(profile.arm.names, links.values(), strict=True):
        data.joint(name).qpos = angle_rad = random.uniform(-2, 2)
        flange_m += turn.apply(pose[:3])
        turn *= Rotation.from_euler("xyz", pose[3:]) * Rotation.from_euler("z", angle_rad)
    mujoco.mj_kinematics(model, data)
    assert data.body("wrist_3").xpos == pytest.approx(flange_m, abs=1e-8)
    assert not misplaced_links(calibrated)


@pytest.mark.parametrize(
    "swap",
    [
        ('"upper_arm" euler="1.570796327 0 0"', '"upper_arm" euler="0 1.570796327 0"'),
        ('name="elbow_joint"', 'name="elbow_joint" axis="0 0 -1"'),
    ],
)
def test_kinematics_in_other_link_frames_are_refused(take, tmp_path, profile, swap):
    assert (
        "different link frames" in take(kinematics(UR5E), into=arm_with(tmp_path, profile, swap))[1]
    )


def test_another_arms_kinematics_are_refused_in_a_file_and_found_in_a_profile(take, tmp_path):
    _, refusal = take(kinematics(UR5E | {"forearm": [-0.6127, 0, 0, 0, 0, 0]}))
    assert "config.txt:16: forearm is 188 mm" in refusal
    stored = site(tmp_path, "arm: {link_poses: {forearm: {position_m: [-0.6127, 0, 0]}}}")
    assert "188 mm" in misplaced_links(load_profile(str(stored)))[0]


def controllers(manager="controller_manager", arm="go", broadcaster="{}"):
    return f"""{manager}:
  ros__parameters:
    update_rate: 250
    go: {{type: joint_trajectory_controller/JointTrajectoryController}}
    states.type: joint_state_broadcaster/JointStateBroadcaster
{arm}:
  ros__parameters: {{joints: {JOINTS}}}
/**/states:
  ros__parameters: {broadcaster}
"""


LEFT = controllers("/left/controller_manager", "/left/go")


@pytest.mark.parametrize(
    ("text", "namespace", "start", "states", "rate_hz"),
    [
        (controllers(), "", "", "joint_states", 250),
        (controllers(), "/left", "", "joint_states", 250),
        (controllers("/**/controller_manager", "/*/go"), "", "", "joint_states", 250),
        (controllers(arm="/**"), "", "", "joint_states", 250),
        (LEFT, "", "left/", "left/joint_states", 250),
        (LEFT, "left", "", "joint_states", 250),
        (
            LEFT + LEFT.replace("left", "right").replace("250", "50"),
            "/right",
            "",
            "joint_states",
            50,
        ),
        (controllers(broadcaster="{use_local_topics: true}"), "", "", "states/joint_states", 250),
        (controllers(broadcaster="{update_rate: 125}"), "", "", "joint_states", 125),
    ],
    ids=range(9),
)
def test_namespaces_and_rates_are_ros2_controls(take, text, namespace, start, states, rate_hz):
    arm = take(text, namespace=namespace)[0].arm
    assert arm.command_topic == f"{start}go/joint_trajectory"
    assert (arm.state_topic, arm.state_rate_hz) == (states, rate_hz)


def test_one_arms_joints_are_not_taken_with_the_other_arms_name(take):
    other = LEFT.replace("left", "right").replace("250", "50").replace("elbow", "knee")
    arm = take(LEFT + other)[0].arm
    assert (arm.command_topic, arm.state_rate_hz) == ("left/go/joint_trajectory", 250)
    assert "--namespace" in take(LEFT + LEFT.replace("left", "right"))[1]


def test_a_controller_with_no_type_is_named_as_the_cause(take):
    nothing, notes = take(controllers(arm="other"))
    assert nothing is None
    assert "does not give their `type`: other" in notes


def test_controllers_under_repeated_wildcards_choose_the_driver(take):
    text = f"""/**:
  controller_manager:
    ros__parameters: {{update_rate: 125, go: {{type: x/JointGroupPositionController}}}}
/**:
  go:
    ros__parameters: {{joints: {JOINTS.replace(" ", " $(var tf_prefix)")}, gain: 2}}"""
    imported, notes = take(text)
    assert (imported.arm.driver, imported.arm.command_topic) == ("forward_position", "go/commands")
    assert (imported.arm.state_rate_hz, imported.control.first_point_s) == (125, 0.008)
    assert "go.gain" in notes


def test_a_rate_in_a_file_of_its_own_and_the_wrists_broadcaster(take):
    assert (
        take("controller_manager: {ros__parameters: {update_rate: 125}}")[0].arm.state_rate_hz
        == 125
    )
    sensor = "ft: {ros__parameters: {type: a/ForceTorqueSensorBroadcaster, frame_id: flange}}"
    wrist = take(controllers() + sensor)[0].wrist
    assert (wrist.topic, wrist.frame, wrist.rate_hz) == ("ft/wrench", "flange", 250)


K, D = [420.0, 0, 320, 0, 421, 240, 0, 0, 1], [-0.02, 0.01, -0.004, 0.001]
SIZE = "image_width: 640\nimage_height: 480\n"
ECHO = f"header:\n  frame_id: lens\nheight: 480\nwidth: 640\ndistortion_model: plumb_bob\nk: {K}\n"
KALIBR = f"""cam0:
  camera_model: pinhole
  intrinsics: [420, 421, 320, 240]
  distortion_model: radtan
  distortion_coeffs: {D}
  resolution: [640, 480]
  rostopic: /camera/camera/color/image_raw
"""


def by_opencv(suffix, **more):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    values = {"image_width": 640, "image_height": 480, "camera_matrix": np.reshape(K, (3, 3))}
    for key, value in (values | {"distortion_coefficients": np.array([D]).T} | more).items():
        storage.write(key, value)
    return storage.releaseAndGetString()


@pytest.mark.parametrize(
    ("text", "model", "distortion"),
    [
        *(
            (by_opencv(each, fisheye_model=1), "equidistant", D)
            for each in (".yml", ".xml", ".json")
        ),
        (by_opencv(".yml", fisheye_model=0), "plumb_bob", D),
        (f"%YAML:1.0\n---\n{SIZE}cameraMatrix: {K}\ndist_coeffs: [{[*D, 0]}]", "plumb_bob", D),
        (f"WARNING: topic [/a] is not published yet\n{ECHO}d: {D}\n---\n{ECHO}", "plumb_bob", D),
        (f"{ECHO}d: {D * 2}\n---\n", "rational_polynomial", D * 2),
        (KALIBR, "plumb_bob", D),
        (KALIBR.replace("radtan", "equidistant"), "equidistant", D),
        (
            "[image]\nwidth\n640\nheight\n480\n[c]\ncamera matrix\n" + " ".join(map(str, K)),
            "plumb_bob",
            [],
        ),
    ],
    ids=range(10),
)
def test_import_and_perceive_read_a_calibration_alike(take, tmp_path, text, model, distortion):
    right = Intrinsics(640, 480, 420, 421, 320, 240, model, distortion)
    assert take(text)[0].camera.intrinsics == right
    assert read_intrinsics(tmp_path / "config.txt") == right


def test_the_frame_is_taken_and_the_camera_is_chosen_by_its_topic(take):
    assert take(f"{ECHO}d: []")[0].camera.frame == "lens"
    other = KALIBR.replace("cam0", "cam1").replace("color", "infra").replace("420", "400")
    assert take(other + KALIBR)[0].camera.calibration.fx_px == 420


LIMITS = "joint_limits:\n  elbow_joint:\n    {}\n  wrist_1_joint:\n    max_velocity: 1\n"
INI = "[image]\nwidth\n64\nheight\n{}\n[c]\ncamera matrix\n50 0 31\n0 51 23\n0 0 1\n"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (LIMITS.format("max_velocity: fast"), 3, "finite number"),
        (LIMITS.format("max_velocity: -1"), 3, "above 0"),
        (LIMITS.format("max_velocity: !degrees fast"), 3, "not followed by a number"),
        (LIMITS.format("max_velocty: 1"), 3, "Did you mean max_velocity"),
        (LIMITS.format("max_position: 1"), 3, "home pose"),
        (LIMITS.format("has_jerk_limits: true"), 2, "max_jerk is missing"),
        ("# Note\nkinematics:\n  shoulder:\n    x: 0\n    y: .nan\n", 5, "finite"),
        (f"{SIZE}camera_matrix:\n  data: [1, 2]\n", 3, "2 numbers"),
        (f"{SIZE}camera_matrix: {K}\ndistortion_coefficients: {D}", 4, "fisheye"),
        (f"{SIZE}camera_matrix: {[420, 3, *K[2:]]}\nd: []", 3, "skew"),
        (f"{ECHO}d: {D}\nfisheye_model: 1", 8, "Keep one"),
        (f"{ECHO}d: []\nroi: {{x_offset: 400, width: 320, height: 240}}", 6, "region of interest"),
        (KALIBR.replace("pinhole", "omni"), 2, "omni"),
        (KALIBR + KALIBR.replace("cam0", "cam1"), 1, "2 cameras"),
        (INI.format("x"), 4, "finite number"),
        (INI.format(48) * 2, 12, "second camera"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_refusal_names_the_line_and_the_cause(take, text, line, cause):
    nothing, refusal = take(text)
    assert nothing is None
    assert f"config.txt:{line}: " in refusal
    assert cause in refusal
