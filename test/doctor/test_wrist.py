"""`doctor` on the wrist sensor."""

from scipy.spatial.transform import Rotation

from twinloop_runtime.doctor import snapshot as heard

from doctor.snapshots import (
    WRENCH,
    changed,
    only,
    problems,
    rewrite,
)


def test_a_wrist_that_is_loaded_or_blank(profile, cell):
    rewrite(cell, WRENCH, content=heard.Force(True, (0.0, 36.0, 48.0)))
    assert "reads 60.0 N" in only(profile, cell, "wrist.max_offset_n")
    rewrite(cell, WRENCH, content=heard.Force(True, blank=True))
    assert "exactly 0" in only(profile, cell, "wrist.topic")


def test_a_tools_weight_that_is_removed_twice_or_not_at_all(profile, cell):
    twice = changed(profile, "wrist", tool_mass_kg=0.931)
    assert "tool_mass_kg to 0." in only(twice, cell, "wrist.tool_mass_kg")
    weight_n = cell.base_from_tcp.T @ [0, 0, -9.81 * 0.931]
    rewrite(cell, WRENCH, content=heard.Force(True, tuple(weight_n)))
    assert "tool_mass_kg to 0.931" in only(profile, cell, "wrist.tool_mass_kg")
    assert problems(twice, cell) == []


def test_a_urs_wrench_turns_with_its_pendants_tcp(profile, cell):
    cell.base_from_tcp = cell.base_from_tcp @ Rotation.from_euler("x", 0.5).as_matrix()
    assert "[0.5, 0.0, 0.0]" in only(profile, cell, "wrist.rpy_rad")
    assert problems(changed(profile, "wrist", rpy_rad=(0.5, 0, 0)), cell) == []
    cell.base_from_tcp = None
    assert "not verified" in only(profile, cell, "wrist.rpy_rad", "warning")


def test_a_frankas_wrench_has_the_other_sign(profile, cell):
    topic = "franka_robot_state_broadcaster/external_wrench_in_stiffness_frame"
    for found in (cell.publishers, cell.messages):
        found[f"/{topic}"] = found.pop(WRENCH)
    assert "-1" in only(changed(profile, "wrist", topic=topic), cell, "wrist.sign")
    assert problems(changed(profile, "wrist", topic=topic, sign=-1), cell) == []
