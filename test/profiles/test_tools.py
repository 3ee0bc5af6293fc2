import json
import math

import mujoco
import pytest
from typer.testing import CliRunner

from hardware_profiles.fingerprint import differences, fingerprint
from hardware_profiles.json_schema import SCHEMA_FILE, profile_schema
from hardware_profiles.loading import load_profile, shipped_profiles
from hardware_profiles.scaffold import new_profile
from hardware_profiles.schema import Profile
from sim_bridge.world.robot import robot_spec
from twinloop_cli.main import app
from twinloop_types.errors import InputError

SITE = "extends: ur5e_2f85\ntouch: null\narm:\n  joints:\n  - name: elbow_joint\n    home_rad: 2\n"
MESH = "v 0 0 0\nv .02 0 0\nv 0 .02 0\nv 0 0 .02\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
URDF = """<robot name="r"><link name="base"/><link name="tip"/><link name="a"/><link name="b"/>
<link name="arm"><visual><geometry><mesh filename="package://gone/x.dae"/></geometry></visual>
<collision><geometry><mesh filename="package://kit/m.obj"/></geometry></collision></link>
<joint name="turn" type="continuous"><parent link="base"/><child link="arm"/>
<origin xyz="0 0 .3"/><axis xyz="0 0 1"/><limit effort="9" velocity="2"/></joint>
<joint name="f" type="fixed"><parent link="arm"/><child link="tip"/><origin xyz=".2 0 0"/></joint>
<joint name="left" type="prismatic"><parent link="tip"/><child link="a"/>
<limit lower="0" upper=".04" effort="9" velocity="1"/></joint>
<joint name="right" type="prismatic"><parent link="tip"/><child link="b"/>
<limit lower="-.04" upper="0" effort="9" velocity="1"/><mimic joint="left" multiplier="-1"/>
</joint></robot>"""
MJCF = """<mujoco><compiler meshdir="kit"/><include file="parts.xml"/><worldbody>
<geom type="plane" size="1 1 1"/><body pos="0 0 .3"><joint name="j" range="-90 90"/>
<geom type="mesh" mesh="m"/><body name="tip" euler="0 0 90"/></body>
<body pos="1 0 1"><freejoint/><geom size=".1"/></body></worldbody>
<actuator><position name="j" joint="j" forcerange="-7 7"/></actuator>
<keyframe><key qpos=".5 1 0 1 1 0 0 0" ctrl=".5"/></keyframe></mujoco>"""


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    write("kit/m.obj", MESH)
    write("parts.xml", '<mujoco><asset><mesh file="m.obj"/></asset></mujoco>')
    return write


def run(*words):
    return CliRunner().invoke(app, ["profile", *map(str, words)], catch_exceptions=False)


def test_a_site_overrides_one_joint_and_removes_a_sensor(write, profile):
    site = load_profile(str(write("site.yaml", SITE)))
    assert site.maybe_touch is None
    rows = [row for row in differences(profile, site) if row["key"].startswith("arm")]
    assert rows == [{"key": "arm.joints.elbow_joint.home_rad", "a": 2.05, "b": 2}]


def test_an_error_names_the_file_that_holds_the_value(write):
    write("base/site.yaml", SITE.replace(": 2\n", ": two\n"))
    with pytest.raises(InputError, match=r"site\.yaml:6: arm\.joints\.2\.home_rad"):
        load_profile(str(write("top.yaml", "extends: base/site.yaml")))
    with pytest.raises(InputError, match="cycle"):
        load_profile(str(write("loop.yaml", "extends: loop.yaml")))


def test_a_forgotten_value_does_not_drop_an_inherited_limit(write):
    with pytest.raises(InputError, match=r"site\.yaml:3: workspace has no value"):
        load_profile(str(write("site.yaml", "extends: ur5e_2f85\ncontrol:\n  workspace:\n")))


@pytest.mark.parametrize("name", shipped_profiles())
def test_shipped_profiles_pass_and_survive_a_round_trip(write, name):
    profile = load_profile(name)
    assert Profile.model_validate(profile.model_dump()) == profile
    checked = run("check", write("copy.yaml", run("show", name).stdout), "--json")
    assert checked.exit_code == 0
    assert json.loads(checked.stdout)["fingerprint"] == fingerprint(profile)


def test_a_home_pose_in_the_table_fails(write):
    result = run("check", write("s.yaml", SITE.replace("elbow", "shoulder_lift")))
    assert result.exit_code == 1
    assert "the table" in result.stdout


def test_the_fingerprint_follows_meshes_but_not_spelling(write, profile):
    def of(text):
        return fingerprint(profile.model_copy(update={"model": write("m.xml", text)}))

    first = of(MJCF)
    assert (
        of(MJCF.replace('name="j" range="-90 90"/>', 'range="-90.0  9e1" name="j"/><!--x-->'))
        == first
    )
    assert of(MJCF.replace("-90 90", "-90 91")) != first
    write("kit/m.obj", MESH.replace(".02", ".03"))
    assert of(MJCF) != first


def test_the_published_schema_is_current_and_lets_overrides_be_partial():
    schema = json.loads(SCHEMA_FILE.read_text())
    assert schema == profile_schema(), "Regenerate it with `twinloop profile schema`."
    assert "arm" in schema["else"]["required"]
    assert "required" not in schema["then"]
    assert "required" not in schema["$defs"]["SomeArm"]


def test_a_finger_that_mimics_with_multiplier_minus_one_is_coupled(write, tmp_path):
    source, out = write("r.urdf", URDF), tmp_path / "out/r.yaml"
    (joint,) = new_profile(source, "tip", out, {}, force=False)[0].arm.joints
    assert (joint.continuous, joint.max_velocity_rad_s, joint.max_effort_nm) == (True, 2, 9)
    assert run("check", out).exit_code == 0
    model = robot_spec(load_profile(str(out))).compile()
    model.opt.integrator, model.dof_damping[1:] = mujoco.mjtIntegrator.mjINT_IMPLICITFAST, 0.05
    model.dof_frictionloss[:] = 0  # The profile has no gripper, so its fingers are held.
    data = mujoco.MjData(model)
    data.joint("left").qfrc_applied = 0.008
    mujoco.mj_step(model, data, 500)
    assert data.joint("left").qpos[0] > 0.01
    assert data.joint("right").qpos[0] == pytest.approx(-data.joint("left").qpos[0], abs=5e-4)
    assert data.site("tip").xpos == pytest.approx([0.2, 0, 0.3], abs=1e-3)
    with pytest.raises(InputError, match="--force"):
        new_profile(source, "tip", out, {}, force=False)


def test_a_scene_in_degrees_becomes_a_bare_arm(write, tmp_path):
    out = tmp_path / "out/s.yaml"
    (joint,) = new_profile(write("s.xml", MJCF), "tip", out, {}, force=False)[0].arm.joints
    assert (joint.home_rad, joint.max_effort_nm) == (0.5, 7)
    assert run("check", out).exit_code == 0
    model = robot_spec(load_profile(str(out))).compile()
    assert (model.nu, model.nq, model.ngeom) == (1, 1, 1)
    assert model.joint("j").range == pytest.approx([-math.pi / 2, math.pi / 2])
