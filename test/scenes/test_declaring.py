"""What a pack's scene may say, and what is refused when the pack is built."""

from pathlib import Path

import numpy as np
import pytest
import trimesh

from hardware_profiles.entities import cell_entities
from hardware_profiles.fingerprint import fingerprint
from hardware_profiles.loading import load_profile
from hardware_profiles.writing import profile_yaml
from qualification.portable import PortableProfile
from skill_executor.packs.fit import misfits
from skill_executor.packs.library import load_entities, load_pack
from twinloop_io.entities import entities_from_json, entities_to_json, scene_digest
from twinloop_types.errors import InputError

from support import edited, write_profile

AT_TOP = "[{check: at, with: {entity: brick, frame: plate/top, within_m: 0.005}}]"
LOOSE = "box_m: [0.02, 0.02, 0.02], mass_kg: 0.1"
MANY = "".join(f"\n  p{n}: {{{LOOSE}, start: {{x_m: 0, y_m: {n / 10}}}}}" for n in range(65))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("  brick:", "  my brick:", "is 'my brick'; write a letter, and then up to 39"),
        (
            "    fixed: true",
            "    fixed: true\n    color: red",
            'write "#RRGGBB", in quotes',
        ),
        ("    mass_kg: [0.05, 0.1]\n", "", "give brick a mass_kg, or `fixed: true`"),
        ("    box_m: [0.04, 0.03, 0.02]\n", "", "one of mesh, box_m and cylinder"),
        ("[0.04, 0.03, 0.02]", "[40, 30, 20]", "box_m.0 is 40"),
        ("[0.05, 0.1]", "[0.1, 0.05]", "write [least, most]"),
        ("  brick:", "  tool:", "every cell has"),
        ("{x_m: [0.4, 0.5], y_m: [-0.2, 0.0], yaw_rad: [-3, 3]}", "{x_m: 0.4}", "x_m and y_m"),
        ("{x_m: [0.4, 0.5], y_m: [-0.2, 0.0], yaw_rad: [-3, 3]}", "{frame: brick}", "in itself"),
        (
            "{x_m: [0.4, 0.5], y_m: [-0.2, 0.0], yaw_rad: [-3, 3]}",
            "{frame: plate/seat}",
            "plate has no frame 'seat'; it has: top, over",
        ),
        ("box_m: [0.04, 0.03, 0.02]", "mesh: brick.stl", "no brick.stl, which its scene names"),
        ("box_m: [0.04, 0.03, 0.02]", "mesh: ../brick.stl", "escapes the pack"),
        ("\n  brick:", f"{MANY}\n  brick:", "at most 64"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_entity_is_refused_with_its_cause(pack, old, new, cause):
    with pytest.raises(InputError) as refusal:
        load_pack(pack(edited(pack.scene, old, new)))
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("keys", "line", "cause"),
    [
        ({"success": AT_TOP.replace("brick", "brik")}, "success", "one of: plate, brick"),
        ({"success": AT_TOP.replace("top", "tip")}, "success", "no frame 'tip'"),
        ({"success": "[{check: upright, with: {entity: tool}}]"}, "success", "no rigid entity"),
        ({"success": "[{check: still, with: {entity: rope}}]"}, "success", "no rigid entity"),
        ({"success": "[{check: beside}]"}, "success", "is no condition; use one of at, inside"),
        ({"success": "[{check: at, with: {entity: brick, within_m: 1}}]"}, "success", "`frame`"),
        (
            {"procedure": "[{step: move_to, with: {frame: nest, position_m: [0, 0, 0]}}]"},
            "procedure",
            "no rigid entity 'nest'",
        ),
    ],
)
def test_an_unknown_name_is_refused_at_its_line(pack, keys, line, cause):
    path = Path(pack(**keys), "pack.yaml")
    number = [each.partition(":")[0] for each in path.read_text().split("\n")].index(line) + 1
    with pytest.raises(InputError) as refusal:
        load_pack(str(path.parent))
    assert f"pack.yaml:{number}:" in str(refusal.value)
    assert cause in str(refusal.value)


def test_an_older_format_has_no_scene(pack):
    path = Path(pack(), "pack.yaml")
    path.write_text(edited(path.read_text(), "format: 3", "format: 2"))
    with pytest.raises(InputError, match="write `format: 3`"):
        load_pack(str(path.parent))


def test_building_refuses_starts_that_overlap_and_a_goal_met_at_the_start(pack, command, tmp_path):
    def refusal(**keys):
        status, answer = command("pack", "build", pack(**keys), "--out", tmp_path / "job.zip")
        assert (status, (tmp_path / "job.zip").exists()) == (2, False)
        return answer["error"]

    crowded = pack.scene.replace("[0.4, 0.5]", "[0.44, 0.45]").replace("[-0.2, 0.0]", "0")
    assert "the starts overlap: plate with brick" in (overlap := refusal(scene=crowded))
    assert "plate is not meant to be 100 mm long" in overlap
    start = "{x_m: [0.4, 0.5], y_m: [-0.2, 0.0], yaw_rad: [-3, 3]}"
    seated = edited(pack.scene, start, "{frame: plate/top}")
    assert "`success` holds at the start" in refusal(scene=seated, success=AT_TOP)
    assert command("pack", "build", pack(success=AT_TOP), "--out", tmp_path / "job.zip")[0] == 0


def test_entities_reach_another_node_unchanged(pack):
    marked = pack.scene + "\n    markers: [{id: 3, size_m: 0.01, position_m: [0, 0, 0.01]}]"
    sent = [*load_entities(folder := pack(marked), load_pack(folder)).values()]
    plate, brick = heard = entities_from_json(entities_to_json(sent))
    assert plate.frames["over"].position_m.tolist() == [0, 0, 0.1]
    assert (plate.told_within, brick.told_within, brick.markers[0].id) == ((0.001, 0.01), None, 3)
    assert np.array_equal(brick.shape.surface.faces, sent[1].shape.surface.faces)
    assert len(brick.shape.symmetry.turns) == 4
    assert scene_digest(heard) == scene_digest(sent) != scene_digest(sent[:1])
    for text in ("{", "[{}]", "[1]"):
        with pytest.raises(ValueError, match=r"Expecting|not a list of entities"):
            entities_from_json(text)


def test_a_profiles_meshes_are_in_its_fingerprint_and_travel_with_it(tmp_path, pack):
    (site := tmp_path / "site").mkdir()
    trimesh.creation.box((100, 200, 300)).export(site / "post.stl")
    cell = (
        "cell:\n  obstacles: {post: {mesh: post.stl, unit: mm, position_m: [0.3, 0.4, 0.15]}}\n"
        "  entities:\n    plate: {mesh: post.stl, unit: mm, fixed: true, start: {x_m: 0.7, y_m: 0}"
        ", told_within: {position_m: 0.001, angle_rad: 0}}"
    )
    profile = load_profile(write_profile(site, cell))
    entities = {each.name: each for each in cell_entities(profile.cell)}
    assert entities["plate"].pose.position_m == pytest.approx([0.7, 0, 0.15])
    assert np.ptp(entities["obstacle post"].shape.surface.vertices_m, axis=0) == pytest.approx(
        [0.1, 0.2, 0.3]
    )
    assert misfits(load_pack(pack()), profile) == [
        "job has an entity plate, and so has the profile; rename one of them"
    ]

    before, snapshot = fingerprint(profile), PortableProfile.of(profile)
    (tmp_path / "copy.yaml").write_text(profile_yaml(profile))
    assert fingerprint(load_profile(str(tmp_path / "copy.yaml"))) == before
    trimesh.creation.box((100, 200, 310)).export(site / "post.stl")
    assert fingerprint(profile) != before
    with snapshot.opened() as sent:
        assert fingerprint(sent) == before
    (site / "post.stl").unlink()
    with pytest.raises(
        InputError, match=r"site.yaml:4: cell.obstacles.post.mesh: there is no file"
    ):
        load_profile(str(site / "site.yaml"))
