import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from qualification.tasks.loading import task_named
from twinloop_tasks.common.equipment import EYELET
from twinloop_types import polyline
from twinloop_types.errors import InputError


@pytest.fixture(scope="module")
def scenes(profile):
    return [task_named("thread_rope").stage(profile, seed, {}) for seed in range(1000, 1040)]


def fills(values, low, high):
    """Inside the range, and reaching into both of its outer quarters."""
    quarter = (high - low) / 4
    return low <= min(values) < low + quarter and high - quarter < max(values) <= high


def angle_deg(a, b):
    return np.degrees(np.arctan2(a[0] * b[1] - a[1] * b[0], a[:2] @ b[:2]))


def test_ropes_span_their_class(scenes):
    assert fills([scene.rope.length_m for scene in scenes], 0.4, 0.6)
    assert fills([scene.rope.diameter_m for scene in scenes], 0.005, 0.008)
    assert fills([scene.rope.modulus_pa for scene in scenes], 1e6, 20e6)
    assert fills([scene.pad_friction for scene in scenes], 0.5, 1.2)


def test_ropes_lie_curved_on_the_table_and_askew(scenes):
    spans, headings_deg = [], []
    for scene in scenes:
        points_m = scene.rope_points_m
        assert polyline.length_m(points_m) == pytest.approx(scene.rope.length_m)
        assert points_m[:, 2] == pytest.approx(scene.rope.diameter_m / 2, abs=5e-4)
        spans.append(np.linalg.norm(points_m[0] - points_m[-1]) / scene.rope.length_m)
        headings_deg.append(angle_deg(scene.pose(EYELET).rotation[:, 0], points_m[0] - points_m[1]))
    assert np.median(spans) < 0.9
    assert fills(headings_deg, -60, 60)


def test_eyelets_span_their_area(scenes):
    x_m, y_m, _ = np.transpose([scene.pose(EYELET).position_m for scene in scenes])
    assert fills(x_m, 0.35, 0.65)
    assert fills(y_m, 0.1, 0.3)
    assert fills([scene.entities[EYELET].size_m[1] for scene in scenes], 0.025, 0.030)
    axes = [scene.pose(EYELET).rotation[:, 0] for scene in scenes]
    assert fills([angle_deg(np.array([0, 1]), axis) for axis in axes], -30, 30)


def test_what_is_declared_differs_from_what_is_true(profile, scenes):
    told = [s.told_pose(EYELET).position_m - s.pose(EYELET).position_m for s in scenes]
    assert 0.0015 < np.linalg.norm(told, axis=1).max() <= 0.002
    errors = [profile.camera.optical_pose.pose.inverse() @ s.cell_from_camera for s in scenes]
    assert fills([np.linalg.norm(error.position_m) for error in errors], 0.002, 0.005)
    turns = Rotation.from_matrix([error.rotation for error in errors])
    assert np.degrees(turns.magnitude()) == pytest.approx(0.5)
    assert fills([scene.servo_lag_s for scene in scenes], 0.02, 0.06)


def test_an_unannounced_eyelet_is_told_where_the_profile_puts_it(profile):
    told = task_named("thread_rope").as_declared(profile, 1000).told_pose(EYELET)
    assert told.position_m == pytest.approx(profile.cell.eyelet.position_m)


def test_a_cell_with_no_room_for_the_rope_is_refused(profile):
    cell = profile.cell.model_copy(update={"work_y_m": (0.0, 0.01)})
    with pytest.raises(InputError, match="no room"):
        task_named("thread_rope").stage(profile.model_copy(update={"cell": cell}), 1000, {})
