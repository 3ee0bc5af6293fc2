import math

import numpy as np
import pytest

from hardware_profiles.importers.apply import import_file
from twinloop_types.errors import InputError

from support import edited

ECHOED = """name: cell
robot_state:
  multi_dof_joint_state:
    transforms:
    - translation: {x: 0.0, y: 0.0, z: 0.5}
      rotation: {x: 0.0, y: 0.0, z: 0.0, w: 1.0}
  attached_collision_objects: []
world:
  collision_objects:
  - header: {frame_id: world}
    id: post
    pose:
      position: {x: 1.0, y: 0.0, z: 0.5}
      orientation: {x: 0.0, y: 0.0, z: 0.7071068, w: 0.7071068}
    primitives:
    - {type: 3, dimensions: [0.4, 0.05]}
    - {type: 1, dimensions: [0.1, 0.2, 0.3]}
    primitive_poses:
    - {position: {x: 0.1, y: 0.0, z: 0.2}, orientation: {x: 0.0, y: 0.0, z: 0.0, w: 1.0}}
    - {position: [0, 0, 0.6], orientation: [0, 0, 0, 1]}
    planes: []
    operation: "\\0"
---
name: a later message
"""
EXPORTED = """(noname)+
* post
1 0 0
0 0 0.7071068 0.7071068
2
cylinder
0.05 0.4
0.1 0 0.2
0 0 0 1
0 0 0 0
box
0.1 0.2 0.3
0 0 0.6
0 0 0 1
0 0 0 0
0
.
"""


def imported(profile, folder, text):
    (folder / "scene").write_text(text)
    return import_file(profile, folder / "scene")


@pytest.mark.parametrize("text", [ECHOED, EXPORTED])
def test_objects_stand_where_the_scene_has_them(profile, tmp_path, text):
    post, top = imported(profile, tmp_path, text)[0].cell.obstacles.values()
    assert (post.cylinder.diameter_m, post.cylinder.height_m) == (0.1, 0.4)
    assert post.position_m == pytest.approx([1, 0.1, 0.2])
    assert (top.size_m, top.position_m) == ((0.1, 0.2, 0.3), pytest.approx([1, 0, 0.6]))
    assert np.array(top.rpy_rad) == pytest.approx([0, 0, math.pi / 2])


def test_a_sphere_is_enclosed_and_that_is_said(profile, tmp_path):
    text = edited(ECHOED, "type: 3, dimensions: [0.4, 0.05]", "type: 2, dimensions: [0.05]")
    made, report = imported(profile, tmp_path, text)
    assert made.cell.obstacles["post_1"].cylinder.height_m == 0.1
    assert "sphere post" in report.notes[0]


@pytest.mark.parametrize(
    ("text", "old", "new", "cause"),
    [
        (ECHOED, "frame_id: world", "frame_id: shelf", r"scene:9: .*'shelf'.*base_link"),
        (ECHOED, "[0.4, 0.05]", "[0.4]", "Give 2 numbers"),
        (ECHOED, "planes: []", "planes: [{coef: [0, 0, 1, 0]}]", "Make it a box"),
        (ECHOED, "objects: []", "objects: [{link_name: hand}]", "attached_collision_objects"),
        (ECHOED, '"\\0"', "1", "whole scene"),
        (EXPORTED, "0.05 0.4", "0,05 0,4", "scene:7: expected 2 numbers"),
        (EXPORTED, "0\n.\n", "0\n", "no closing"),
    ],
)
def test_nothing_solid_is_passed_over(profile, tmp_path, text, old, new, cause):
    with pytest.raises(InputError, match=cause):
        imported(profile, tmp_path, edited(text, old, new))
