"""`profile new` on what vendors' models hold: packages, rails, fingers and careless numbers."""

import numpy as np
import pytest
from trimesh.creation import box
from trimesh.util import concatenate

from hardware_profiles.loading import load_profile
from hardware_profiles.mounting import mounted_spec
from hardware_profiles.scaffold import new_profile
from twinloop_types.errors import InputError
from twinloop_types.motion import Grip, MoveJoints

from support import Rig, edited

MESH = "v 0 0 0\nv .02 0 0\nv 0 .02 0\nv 0 0 .02\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
ADDRESS = "package://kit/meshes/m.obj"
FINGER = """<link name="{0}">
<collision><origin xyz="{1}.02 0 .01"/><geometry><box size=".01 .03 .02"/></geometry></collision>
<collision><origin xyz="{1}.005 0 .04"/><geometry><box size=".01 .016 .02"/></geometry></collision>
</link>"""
URDF = f"""<robot name="r"><link name="base"/><link name="tip"/>
<link name="carriage"><inertial><mass value="2"/>
<inertia ixx="1e-4" ixy="1e-3" ixz="0" iyy="0" iyz="0" izz="1e-4"/></inertial></link>
<link name="arm"><collision><geometry><mesh filename="{ADDRESS}"/></geometry></collision></link>
{FINGER.format("a", "")}{FINGER.format("b", "-")}
<joint name="rail" type="prismatic"><parent link="base"/><child link="carriage"/>
<axis xyz="0 1 0"/><limit lower="-.5" upper=".5" effort="500" velocity=".2"/></joint>
<joint name="turn" type="revolute"><parent link="carriage"/><child link="arm"/><axis xyz="0 0 1"/>
<origin xyz="0 0 .3"/><limit lower="-3" upper="3" effort="3" velocity="2"/><dynamics friction="1"/>
</joint>
<joint name="f" type="fixed"><parent link="arm"/><child link="tip"/><origin xyz="0 0 .2"/></joint>
<joint name="left" type="prismatic"><parent link="tip"/><child link="a"/>
<limit lower="0" upper=".04" effort="9" velocity="1"/></joint>
<joint name="right" type="prismatic"><parent link="tip"/><child link="b"/>
<limit lower="-.04" upper="0" effort="9" velocity="1"/><mimic joint="left" multiplier="-1"/>
</joint></robot>"""


@pytest.fixture
def make(tmp_path, monkeypatch):
    for variable in ("ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH"):
        monkeypatch.delenv(variable, raising=False)

    def make(text=URDF, kit="a/b/c/d/robot", tool="tip", packages=None):
        for name, content in (("a/b/c/d/robot/r.urdf", text), (f"{kit}/meshes/m.obj", MESH)):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        source, out = tmp_path / "a/b/c/d/robot/r.urdf", tmp_path / "out/r.yaml"
        notes = new_profile(source, tool, out, packages or {}, force=True)[1]
        return load_profile(str(out)), notes

    return make


def test_an_arm_on_a_rail_with_mimic_fingers_moves_and_grips(make):
    profile, notes = make()
    assert profile.arm.names == ("rail", "turn")
    assert any("rail are in metres" in note for note in notes)
    gripper = profile.gripper
    assert (gripper.joint, gripper.pad_width_m) == ("left", 0.016)
    assert [gripper.gap_m(m) for m in (0, 0.01, 0.04)] == pytest.approx([0, 0.02, 0.08], abs=1e-4)
    rig = Rig(profile)
    rig.run_for(0.1)
    start_m = rig.state.cell_from_tool.position_m
    rig.do(MoveJoints(rig.home_rad + np.array([0.05, 0.2])))
    assert rig.state.cell_from_tool.position_m - start_m == pytest.approx([0, 0.05, 0], abs=1e-3)
    rig.do(Grip(0.05))
    assert rig.state.gap_m == pytest.approx(0.05, abs=1e-3)


@pytest.mark.parametrize("as_mesh", [False, True], ids=["boxes", "one mesh"])
def test_a_finger_whose_root_reaches_inwards_grips_with_its_true_face(make, tmp_path, as_mesh):
    parts = {(-0.01, 0, 0.005): (0.04, 0.004, 0.01), (0.005, 0, 0.03): (0.01, 0.016, 0.06)}
    text = URDF
    for name, sign in (("a", ""), ("b", "-")):
        side = int(f"{sign}1")
        shapes = {
            f"{side * x} {y} {z}": '<box size="{} {} {}"/>'.format(*size)
            for (x, y, z), size in parts.items()
        }
        if as_mesh:
            boxes = [box(size).apply_translation(place) for place, size in parts.items()]
            concatenate(boxes).export(tmp_path / "finger.stl")
            shapes = {"0 0 0": f'<mesh filename="{tmp_path}/finger.stl" scale="{side} 1 1"/>'}
        collisions = "".join(
            f'<collision><origin xyz="{xyz}"/><geometry>{shape}</geometry></collision>'
            for xyz, shape in shapes.items()
        )
        text = edited(text, FINGER.format(name, sign), f'<link name="{name}">{collisions}</link>')
    gripper = make(text)[0].gripper
    assert [gripper.gap_m(m) for m in (0, 0.04)] == pytest.approx([0, 0.08], abs=1e-4)


def test_fingers_that_are_not_coupled_mirror_each_other(make):
    profile, notes = make(edited(URDF, '<mimic joint="left" multiplier="-1"/>', ""))
    assert profile.gripper.gap_m(0.01) == pytest.approx(0.02, abs=1e-4)
    assert any("No equality couples right to left" in note for note in notes)


def test_fingers_that_move_the_same_way_are_named_and_a_finger_is_no_tool_frame(make):
    profile, notes = make(edited(URDF, 'multiplier="-1"', 'multiplier="1"'))
    assert profile.maybe_gripper is None
    assert any("No gripper is inferred from left, right" in note for note in notes)
    with pytest.raises(InputError, match="left, on the way to a, moves a finger"):
        make(tool="a")


@pytest.mark.parametrize(
    "address", [ADDRESS, "file:///home/someone/install/kit/share/kit/meshes/m.obj"]
)
@pytest.mark.parametrize(
    ("kit", "variable"),
    [
        ("far/kit", "ROS_PACKAGE_PATH"),
        ("far/repository/kit", "ROS_PACKAGE_PATH"),
        ("far/share/kit", "AMENT_PREFIX_PATH"),
        ("far", None),
    ],
)
def test_a_package_is_found_where_ros_would_look(
    make, tmp_path, monkeypatch, address, kit, variable
):
    text = edited(URDF, ADDRESS, address)
    with pytest.raises(InputError, match="Pass --package kit=FOLDER"):
        make(text, kit)
    if variable:
        monkeypatch.setenv(variable, f"{tmp_path / 'absent'}:{tmp_path / 'far'}")
    profile, _ = make(text, kit, packages=None if variable else {"kit": tmp_path / kit})
    assert mounted_spec(profile).compile().mesh("arm_shape0").vertnum == 4


def test_a_mesh_of_the_same_name_in_another_package_is_not_taken(make, tmp_path):
    make()
    (tmp_path / "a/b/c/d/robot/package.xml").write_text("<package><name>robot</name></package>")
    with pytest.raises(InputError, match="not found"):
        make()
