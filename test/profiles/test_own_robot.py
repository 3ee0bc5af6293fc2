"""From an arm's description and a gripper's to a cell that runs the skills, with no edit."""

import json
import math
import re

import numpy as np
import pytest
from typer.testing import CliRunner

from hardware_profiles.collisions import posed
from hardware_profiles.loading import load_profile
from hardware_profiles.mounting import mounted_spec
from hardware_profiles.scaffold import new_profile
from qualification.batch import run_trial
from qualification.readiness import lacks
from qualification.trial import TrialSpec
from twinloop_cli.main import app

from support import edited

# Height or length before the joint, its axis, and the link's own length.
LINKS = [
    ("0 0 .1", "0 0 1", 0.1),
    ("0 0 .2", "0 1 0", 0.4),
    ("0 0 .4", "0 1 0", 0.15),
    ("0 0 .2", "0 0 1", 0.15),
    ("0 0 .2", "0 1 0", 0.04),
    ("0 0 .08", "0 0 1", 0.02),
]
ARM = (
    '<robot name="arm"><link name="link0"/><link name="flange"/>'
    + "".join(
        f"""<link name="link{n}"><inertial><mass value="1"/><inertia ixx=".01" iyy=".01" izz=".01"/>
        </inertial><collision><origin xyz="0 0 {length / 2}"/><geometry>
        <cylinder radius=".03" length="{length}"/></geometry></collision></link>
        <joint name="joint{n}" type="revolute"><parent link="link{n - 1}"/><child link="link{n}"/>
        <origin xyz="{xyz}"/><axis xyz="{axis}"/>
        <limit lower="-{(most := 6 if axis == "0 0 1" else 2.7)}" upper="{most}" effort="40"
        velocity="3" acceleration="8"/></joint>"""
        for n, (xyz, axis, length) in enumerate(LINKS, 1)
    )
    + """<joint name="f" type="fixed"><parent link="link6"/><child link="flange"/>
    <origin xyz="0 0 .02"/></joint></robot>"""
)

# A parallelogram on each side, with cranks of 60 mm at 45°. The fingers travel along y.
SIDE = """<body name="{0}_crank" pos="0 .02 .04"><joint name="{0}" range="0 .8"/>
<geom type="capsule" size=".004" fromto="0 0 0 0 .04243 .04243"/>
<body name="{0}_finger" pos="0 .04243 .04243"><joint name="{0}_tip"/>
<geom type="mesh" mesh="finger"/></body></body>
<body name="{0}_rocker" pos="0 .01 .04"><joint name="{0}_rocker"/>
<geom type="capsule" size=".003" fromto="0 0 0 0 .04243 .04243"/></body>"""
FINGER = " ".join(
    f"{x} {y} {z}"
    for x in (-0.01, 0.01)
    for y, z in ((0.004, 0), (-0.012, 0), (-0.019, 0.02), (-0.019, 0.05), (-0.014, 0.05))
)
COUPLING = '<joint joint1="right" joint2="left"/>'
LOOPS = "".join(
    f'<connect body1="{side}_finger" body2="{side}_rocker" anchor="0 -.01 0"/>'
    for side in ("left", "right")
)
HAND = f"""<mujoco><compiler angle="radian"/><default><joint axis="1 0 0"/></default>
<asset><mesh name="finger" vertex="{FINGER}"/></asset><worldbody><body name="link6">
<geom type="box" size=".02 .03 .02" pos="0 0 .02"/>{SIDE.format("left")}
<frame euler="0 0 {math.pi}">{SIDE.format("right")}</frame></body></worldbody>
<tendon><fixed name="both"><joint joint="left" coef=".5"/><joint joint="right" coef=".5"/></fixed>
</tendon><equality>{LOOPS}{COUPLING}</equality>
<actuator><motor tendon="both" ctrlrange="-9 9"/></actuator></mujoco>"""


def gap_m(angle_rad):
    return 2 * (0.001 + 0.06 * math.sin(math.pi / 4 - angle_rad))


def run(*words):
    result = CliRunner().invoke(
        app, ["profile", *map(str, words), "--json"], catch_exceptions=False
    )
    return json.loads(result.stdout)


def make(folder, hand, *words, arm=ARM):
    (folder / "arm.urdf").write_text(arm)
    (folder / "hand.xml").write_text(hand)
    files = ("--model", folder / "arm.urdf", "--gripper", folder / "hand.xml")
    run("new", *files, "--tool-frame", "flange", "--out", folder / "own.yaml", *words)
    return folder / "own.yaml"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    words = ("--cell-from", "ur5e_2f85", "--gripper-pose", "0,0,0.01")
    return make(tmp_path_factory.mktemp("own"), HAND, *words)


def at_home(profile):
    home = dict(zip(profile.arm.names, profile.arm.per_joint("home_rad"), strict=True))
    return posed(mounted_spec(profile).compile(), home)


def test_the_tool_lies_between_the_fingertips_and_waits_where_the_other_robots_did(own):
    profile, other = load_profile(str(own)), load_profile("ur5e_2f85")
    data = at_home(profile)
    tool, flange = data.site(profile.arm.tool_site), data.site("flange")
    assert flange.xpos - tool.xpos == pytest.approx([0, 0, 0.01 + 0.04 + 0.06 + 0.05], abs=1e-4)
    assert abs(tool.xmat.reshape(3, 3).T @ flange.xmat.reshape(3, 3)) == pytest.approx(
        np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1]]), abs=1e-4
    )
    assert tool.xpos == pytest.approx(at_home(other).site("tcp").xpos, abs=1e-3)
    assert data.site(profile.wrist.site).xmat == pytest.approx(tool.xmat, abs=1e-4)
    assert (profile.camera, profile.gripper.pad_width_m) == (other.camera, 0.02)


@pytest.mark.parametrize("coupling", [COUPLING, ""], ids=["equality", "tendon alone"])
def test_a_linkage_closed_by_connect_opens_as_its_geometry_says(tmp_path, coupling):
    opening = load_profile(str(make(tmp_path, edited(HAND, COUPLING, coupling)))).gripper.opening
    assert (opening[0][0], opening[-1][0]) == (0, pytest.approx(0.8))
    assert [gap for _, gap in opening] == pytest.approx([gap_m(q) for q, _ in opening], abs=1e-4)


@pytest.mark.parametrize("rpy", ["3.14159 -1.5708 0", "3.14159 0 0"], ids=["x out", "z back"])
def test_the_fingers_point_out_of_a_flange_whatever_its_axes(tmp_path, rpy):
    arm = edited(
        ARM, '<origin xyz="0 0 .02"/></joint>', f'<origin xyz="0 0 .02" rpy="{rpy}"/></joint>'
    )
    data = posed(mounted_spec(load_profile(str(make(tmp_path, HAND, arm=arm)))).compile(), {})
    assert data.site("fingertips").xpos == pytest.approx([0, 0, 1.2 + 0.15], abs=1e-4)


def test_an_arm_that_is_drawn_on_a_stand_is_stood_at_the_table(tmp_path):
    stand = """<link name="floor"/><joint name="stand" type="fixed"><parent link="floor"/>
    <child link="link0"/><origin xyz="1 2 .9"/></joint></robot>"""
    (source := tmp_path / "arm.urdf").write_text(edited(ARM, "</robot>", stand))
    out, cell = tmp_path / "own.yaml", load_profile("ur5e_2f85")
    profile, _ = new_profile(source, "flange", out, {}, force=False, cell_from=cell)
    assert at_home(profile).body("link0").xpos == pytest.approx([0, 0, 0], abs=1e-4)
    assert (profile.arm.base_frame, profile.frame) == ("floor", "cell")


def test_a_gripper_in_degrees_fits_an_arm_in_radians(tmp_path):
    hand = HAND.replace('angle="radian"', "").replace(str(math.pi), "180").replace("0 .8", "0 45")
    opening = load_profile(str(make(tmp_path, hand))).gripper.opening
    assert opening[-1] == pytest.approx((math.pi / 4, gap_m(math.pi / 4)), abs=1e-4)


def test_a_weak_gripper_is_not_asked_for_more_than_its_actuator_gives(tmp_path):
    profile = load_profile(str(make(tmp_path, edited(HAND, "-9 9", "-1.2 1.2"))))
    assert profile.gripper.force_n == pytest.approx(1.2 / (2 * 0.06), rel=0.01)


@pytest.mark.task("place_object")
def test_it_passes_the_gates_lacks_nothing_and_places_an_object(own):
    report = run("check", own)
    assert report["passed"]
    assert not any(report["lacks"].values())
    trial = run_trial(load_profile(str(own)), TrialSpec("place_object", 0))
    assert (trial["outcome"], trial["judged_success"]) == ("succeeded", True)


@pytest.mark.task("place_object")
def test_check_lists_all_that_a_skill_lacks_at_once(own, tmp_path):
    (tmp_path / "bare.yaml").write_text(
        f"extends: {own}\ncamera: null\narm: {{tool_site: flange}}\n"
        "cell: {items: null, eyelet: {position_m: [2, 0, 0.04]}}"
    )
    listed = " ".join(run("check", tmp_path / "bare.yaml")["lacks"]["place_object"])
    for lack in ("no `camera`", "no `cell.items`", "x along their travel", "over the eyelet"):
        assert lack in listed


@pytest.mark.task("thread_rope", "place_object")
def test_check_finds_fingers_that_are_too_short_or_that_rise_as_they_close(tmp_path):
    hand = edited(HAND, 'size=".02 .03 .02" pos="0 0 .02"', 'size=".02 .005 .065" pos="0 0 .065"')
    hand = hand.replace("0 .8", "0 1.2").replace('pos="0 .02 .04"', 'pos="0 .04 .04"')
    found = lacks(load_profile(str(make(tmp_path, hand.replace('"0 .01 .04"', '"0 .03 .04"')))))
    # The cranks end 21 mm past upright, which is 60 - sqrt(60² - 21²) mm lower.
    (rise_mm,) = re.findall(r"rise by (\S+) mm", " ".join(found["thread_rope"]))
    assert float(rise_mm) == pytest.approx(3.8, abs=0.15)
    assert "the palm is 16 mm behind the tool" in " ".join(found["place_object"])
