"""What a description says of geometry, units, limits, mass and names is used, or refused."""

import codecs
import json
import math

import mujoco
import numpy as np
import pytest
import trimesh
from typer.testing import CliRunner

from hardware_profiles.collisions import home_overlaps
from hardware_profiles.loading import load_profile
from hardware_profiles.mounting import mounted_spec
from sim_bridge.world.cell import World
from twinloop_cli.main import app

from support import edited

BOX = '<box size=".08 .03 .2"/>'
LIMIT = '<limit lower="-2" upper="2" effort="30" velocity="1.5"/>'
INERTIAL = '<inertial><mass value="2"/><inertia ixx=".01" iyy=".01" izz=".01"/></inertial>'
URDF = f"""<robot name="r"><link name="base"/><link name="tip"/>
<link name="arm">{INERTIAL}<collision><geometry>{BOX}</geometry></collision></link>
<joint name="turn" type="revolute"><parent link="base"/><child link="arm"/>
<origin xyz="0 0 .5"/><axis xyz="0 0 1"/>{LIMIT}</joint>
<joint name="f" type="fixed"><parent link="arm"/><child link="tip"/><origin xyz="0 0 .2"/></joint>
</robot>"""
MJCF = """<mujoco><compiler angle="radian"/><asset/><worldbody><body name="tip" pos="0 0 .5">
<joint name="turn" range="-2 2"/><geom type="box" size=".04 .015 .1"/></body></worldbody>
<actuator/></mujoco>"""
SIZE_M = [0.08, 0.03, 0.2]
CORNERS = "0 0 0 40 0 0 0 15 0 0 0 100"
DAE = f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit meter="0.001" name="mm"/><up_axis>Y_UP</up_axis></asset><library_geometries>
<geometry id="g"><mesh><source id="p"><float_array id="a" count="12">{CORNERS}</float_array>
<technique_common><accessor source="#a" count="4" stride="3"><param name="X" type="float"/>
<param name="Y" type="float"/><param name="Z" type="float"/></accessor></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices><triangles count="4">
<input semantic="VERTEX" source="#v" offset="0"/><p>0 2 1 0 1 3 0 3 2 1 2 3</p></triangles></mesh>
</geometry></library_geometries><library_visual_scenes><visual_scene id="s"><node>
<scale>2 2 2</scale><instance_geometry url="#g"/></node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#s"/></scene></COLLADA>"""


class Made:
    def __init__(self, folder, text, *words, name="r.urdf"):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        self.file = folder / "out/r.yaml"
        words = ("--model", folder / name, "--tool-frame", "tip", "--out", self.file, *words)
        result = CliRunner().invoke(app, ["profile", "new", "--json", *map(str, words)])
        self.refusal = str(result.exception or "")
        if not self.refusal:
            self.notes = " ".join(json.loads(result.stdout)["notes"])
            self.profile = load_profile(str(self.file))
            self.joint, self.model = (
                self.profile.arm.joints[0],
                mounted_spec(self.profile).compile(),
            )

    @property
    def size_m(self):
        assert not self.refusal
        data = mujoco.MjData(self.model)
        mujoco.mj_kinematics(self.model, data)
        return np.ptp(self.model.mesh_vert @ data.geom_xmat[0].reshape(3, 3).T, axis=0)


def stl(scale=1.0, kind="stl"):
    raw = trimesh.creation.box(np.multiply(SIZE_M, scale)).export(file_type=kind)
    return raw if isinstance(raw, bytes) else raw.encode()


def many_faces():
    faces = stl()[84:] * 17_000
    return b"solid, as some exporters begin".ljust(80) + (12 * 17_000).to_bytes(4, "little") + faces


MESHES = {
    "ascii.stl": lambda: stl(kind="stl_ascii"),
    "windows.STL": lambda: stl(kind="stl_ascii").decode().replace("\n", "\r\n").encode("utf-16"),
    "large.stl": many_faces,
    "millimetres.dae": DAE.encode,
}


@pytest.mark.parametrize("name", MESHES)
@pytest.mark.parametrize("kind", ["urdf", "xml"])
def test_a_mesh_is_read_in_its_own_format_and_unit(tmp_path, name, kind):
    (tmp_path / name).write_bytes(MESHES[name]())
    (tmp_path / "millimetres.stl").write_bytes(stl(1000))  # As a careless converter leaves it.
    text = edited(URDF, BOX, f'<mesh filename="{name}"/>')
    if kind == "xml":
        text = edited(MJCF, "<asset/>", f'<asset><mesh name="m" file="{name}"/></asset>')
        own_mass = '<inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>'
        text = edited(text, '<geom type="box" size=".04 .015 .1"/>', own_mass + "<geom/>")
        text = edited(text, "<geom/>", '<geom type="mesh" mesh="m"/>')
    assert Made(tmp_path, text, name=f"r.{kind}").size_m == pytest.approx(SIZE_M, abs=1e-5)


def test_a_mesh_in_millimetres_needs_its_scale(tmp_path):
    (tmp_path / "m.stl").write_bytes(stl(1000))
    text = edited(URDF, BOX, '<mesh filename="m.stl"/>')
    assert "arm is 200 m across" in Made(tmp_path, text).refusal
    assert not (tmp_path / "out").exists()
    mirrored = edited(text, '"m.stl"', '"m.stl" scale=".001 -.001 .001"')
    assert Made(tmp_path, mirrored).size_m == pytest.approx(SIZE_M, abs=1e-5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"), (stl()[:300], "cut short")],
)
def test_a_broken_mesh_is_named(tmp_path, content, cause):
    (tmp_path / "m.stl").write_bytes(content)
    refusal = Made(tmp_path, edited(URDF, BOX, '<mesh filename="m.stl"/>')).refusal
    assert "link arm" in refusal
    assert cause in refusal


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.urdf", URDF.replace("collision", "visual")),
        ("r.xml", edited(MJCF, "<geom ", '<geom contype="0" conaffinity="0" ')),
    ],
    ids=["urdf", "mjcf"],
)
def test_a_link_with_only_a_visual_shape_still_collides(tmp_path, name, text):
    assert "stand in for missing collision shapes" in Made(tmp_path, text, name=name).notes
    wall = "{block: {position_m: [0, 0, 0.5], size_m: [0.5, 0.5, 0.1]}}"
    (tmp_path / "wall.yaml").write_text(f"extends: out/r.yaml\ncell: {{obstacles: {wall}}}")
    walled = load_profile(str(tmp_path / "wall.yaml"))
    assert "obstacle block" in home_overlaps(walled, mounted_spec(walled))[0]


def test_a_mass_is_made_up_only_for_what_would_have_none_and_is_owned_up_to(tmp_path):
    shaped = f'<link name="tip"><collision><geometry>{BOX}</geometry></collision></link>'
    made = Made(tmp_path, edited(URDF, '<link name="tip"/>', shaped))
    assert made.model.body_mass.sum() == pytest.approx(2, abs=1e-4)
    made = Made(tmp_path, edited(URDF, INERTIAL, ""), "--force")
    assert "no mass for arm" in made.notes
    assert "0.48 kg" in made.notes


def test_a_turned_inertia_keeps_its_tensor(tmp_path):
    inertial = """<inertial><origin rpy="0 0 1.5707963"/><mass value="2"/>
    <inertia ixx=".02" iyy=".03" izz=".04" ixz=".005"/></inertial>"""
    body = Made(tmp_path, edited(URDF, INERTIAL, inertial)).model.body("arm")
    mujoco.mju_quat2Mat(axes := np.zeros(9), body.iquat)
    tensor = axes.reshape(3, 3) * body.inertia @ axes.reshape(3, 3).T
    assert tensor.ravel() == pytest.approx([0.03, 0, 0, 0, 0.02, 0.005, 0, 0.005, 0.04], abs=1e-5)


CONTROL = """<ros2_control><joint name="turn"><command_interface name="{}">
<param name="min">-0.5</param><param name="max">0.7</param></command_interface></joint>
</ros2_control></robot>"""
FOLLOWER = """<link name="rod"/><joint name="rod" type="revolute"><parent link="base"/>
<child link="rod"/><mimic joint="turn" multiplier="-2" offset="1"/>
<limit lower="0" upper="2" velocity="1"/></joint></robot>"""
SOFT = '<safety_controller soft_lower_limit="-1" soft_upper_limit="3"/>'


@pytest.mark.parametrize(
    ("old", "new", "key", "value"),
    [
        (LIMIT, LIMIT + SOFT, "range_rad", (-1, 2)),
        ("</robot>", CONTROL.format("position"), "range_rad", (-0.5, 0.7)),
        ("</robot>", CONTROL.format("velocity"), "max_velocity_rad_s", 0.5),
        ("effort=", 'acceleration="0.4" effort=', "max_acceleration_rad_s2", 0.4),
        ("</robot>", FOLLOWER, "range_rad", (-0.5, 0.5)),
        ("</robot>", FOLLOWER, "max_velocity_rad_s", 0.5),
        ("</robot>", f"<gazebo><sensor:camera/></gazebo>{FOLLOWER}", "range_rad", (-0.5, 0.5)),
    ],
    ids=["soft", "position", "velocity", "acceleration", "mimic range", "mimic velocity", "prefix"],
)
def test_the_tightest_limit_of_a_urdf_holds(tmp_path, old, new, key, value):
    made = Made(tmp_path, edited(URDF, old, new))
    assert not made.refusal
    assert getattr(made.joint, key) == pytest.approx(value)


def test_limits_that_were_copied_to_a_mirrored_joint_do_not_halve_the_stroke(tmp_path):
    text = edited(edited(URDF, 'lower="-2"', 'lower="-1"'), "</robot>", FOLLOWER)
    text = edited(edited(text, '"-2" offset="1"', '"-1"'), 'lower="0"', 'lower="-1"')
    made = Made(tmp_path, text)
    assert made.joint.range_rad == (-1, 2)
    assert "rod runs against turn" in made.notes


def test_an_exporters_empty_mesh_is_left_out_with_a_note(tmp_path):
    (tmp_path / "m.stl").write_bytes(bytes(84))
    made = Made(tmp_path, edited(URDF, BOX, '<mesh filename="m.stl"/>'))
    assert "A shape of arm has no size" in made.notes


def test_a_limit_that_is_not_read_is_named(tmp_path):
    notes = Made(
        tmp_path, edited(URDF, "<limit ", '<speed_limits max="1"/><limit accel="1" ')
    ).notes
    assert "<speed_limits> is no part of URDF" in notes
    assert "turn has accel" in notes


def test_radians_that_would_be_read_as_degrees_are_refused(tmp_path):
    text = edited(MJCF, "<geom ", '<joint axis="1 0 0" range="-3.14 1"/><geom ')
    refusal = Made(tmp_path, edited(text, ' angle="radian"', ""), name="r.xml").refusal
    assert "no joint turns more than 3.14°" in refusal


def test_an_endless_joint_whose_commands_are_bounded_may_still_be_reported_wrapped(tmp_path):
    text = edited(edited(URDF, "revolute", "continuous"), "</robot>", CONTROL.format("position"))
    joint = Made(tmp_path, text).joint
    assert (joint.continuous, joint.range_rad) == (True, (-0.5, 0.7))


@pytest.mark.parametrize(
    ("actuator", "key", "value"),
    [
        ('position kp="9" ctrlrange="-1 3"', "range_rad", (-1, 2)),
        ('position forcerange="-3 8"', "max_effort_nm", 3),
        ('motor gear="5" ctrlrange="-1 1"', "max_effort_nm", 5),
        ('velocity ctrlrange="-.3 .3"', "max_velocity_rad_s", 0.3),
    ],
)
def test_an_actuators_limit_holds(tmp_path, actuator, key, value):
    text = edited(MJCF, "<actuator/>", f'<actuator><{actuator} joint="turn"/></actuator>')
    assert getattr(Made(tmp_path, text, name="r.xml").joint, key) == pytest.approx(value)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('lower="-2" upper="2"', 'lower="0" upper="0"', "joint turn: its lower limit, 0, is not"),
        ('xyz="0 0 .5"', 'xyz="0 0 0,5"', "decimal commas"),
        ('xyz="0 0 .2"', 'xyz="0 0 200"', "tip lies 200 m from its parent"),
        ('xyz="0 0 .5"', 'xzy="0 0 .5"', "<origin> has xzy"),
        ('value="2"', 'value="nan"', "link arm: <mass> has value='nan'"),
        (LIMIT, LIMIT + '<limit velocity="1"/>', "two <limit>s"),
        (BOX, '<cone radius="1"/>', "holds cone"),
        ('parent link="arm"', 'parent link="Arm"', "its parent 'Arm' is not a link"),
        ("</robot>", '<link name="stray"/></robot>', "no joint connects base, stray"),
        ("</robot>", '<link name="arm"/></robot>', "two links are named arm"),
        (LIMIT, LIMIT + '<mimic joint="f"/>', "it mimics 'f', which is not a moving joint"),
    ],
)
def test_what_cannot_be_used_is_refused_with_its_cause(tmp_path, old, new, cause):
    assert cause in Made(tmp_path, edited(URDF, old, new)).refusal


@pytest.mark.parametrize("text", [URDF, MJCF], ids=["urdf", "mjcf"])
@pytest.mark.parametrize(
    ("name", "head", "encoding"),
    [
        ("épaule", "", "cp1252"),
        ("épaule", '<?xml version="1.0" encoding="utf-8"?>', "utf-16"),
        ("关节", '<?xml version="1.0" encoding="GB2312"?>', "gb2312"),
        ("turn", codecs.BOM_UTF8.decode() + '\n<?xml version="1.0"?><!-- a -- b -->', "utf-8"),
    ],
)
def test_names_survive_the_files_encoding(tmp_path, text, name, head, encoding):
    raw = (head + text.replace('"turn"', f'"{name}"')).encode(encoding)
    assert Made(tmp_path, raw, name="r.xml").joint.name == name


def test_a_scenes_settings_stay_out_and_its_fixed_furniture_stays_in(tmp_path):
    text = edited(MJCF, "<asset/>", '<option gravity="0 0 0"><flag contact="disable"/></option>')
    shelf = '<body name="shelf" pos="1 0 1"><geom name="table" size=".1"/></body></worldbody>'
    made = Made(tmp_path, edited(text, "</worldbody>", shelf), name="r.xml")
    model = made.model
    assert (model.opt.gravity[2], model.opt.disableflags) == (-9.81, 0)
    world = World(made.profile, rope=None, pad_friction=1, table_friction=1)
    assert world.model.body("shelf").geomnum == 1


XACRO = """<robot xmlns:xacro="http://www.ros.org/wiki/xacro" name="$(arg name)">
<xacro:arg name="model" default="none"/><gazebo>$(find simulator)/gains.yaml</gazebo>
<xacro:include filename="$(find kit)/body.xacro"/></robot>"""


def test_xacro_is_expanded_with_its_arguments_and_a_package_beside_it(tmp_path):
    (kit := tmp_path / "src/kit-main").mkdir(parents=True)
    (kit / "package.xml").write_text("<package><name>kit</name></package>")
    (kit / "small.yaml").write_text("most: !degrees 45")
    body = edited(URDF, 'upper="2"', 'upper="${xacro.load_yaml(file).most}"')
    head = XACRO.partition("\n")[0] + '<xacro:property name="file" value="$(arg model).yaml"/>'
    (kit / "body.xacro").write_text(edited(body, '<robot name="r">', head), "utf-16")
    (own := tmp_path / "src/cell").mkdir()
    made = Made(own, XACRO, "--arg", "model=small", name="r.xacro")
    assert made.joint.range_rad == pytest.approx((-2, math.pi / 4))
    for words, cause in (
        (("--arg", "model=small", "--arg", "modle=big"), "no argument modle. It has: model"),
        ((), "none.yaml"),
    ):
        assert cause in Made(own, XACRO, "--force", *words, name="r.xacro").refusal
    lost = Made(own, XACRO.replace("kit", "lost"), "--force", name="r.xacro")
    assert "Pass --package lost=FOLDER" in lost.refusal
