import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from twinloop_types import polyline
from twinloop_types.geometry import Pose


def test_rpy_is_about_fixed_axes_as_in_a_urdf():
    pose = Pose.from_rpy((1, 2, 3), (np.pi / 2, 0, np.pi / 2))
    assert pose.apply(np.eye(3)) == pytest.approx(np.array([[1, 3, 3], [1, 2, 4], [2, 2, 3]]))


@given(st.integers(0, 2**32))
def test_poses_compose_and_invert_as_matrices_do(seed):
    random = np.random.default_rng(seed)
    poses = [Pose.from_rpy(random.normal(size=3), random.normal(size=3)) for _ in range(2)]
    a, b = (np.block([[p.rotation, p.position_m[:, None]], [np.eye(4)[3]]]) for p in poses)
    expected, got = np.linalg.inv(a) @ b, poses[0].inverse() @ poses[1]
    assert got.rotation == pytest.approx(expected[:3, :3])
    assert got.position_m == pytest.approx(expected[:3, 3])


@given(st.integers(0, 2**32))
def test_projection_agrees_with_dense_sampling(seed):
    random = np.random.default_rng(seed)
    line, queries = random.normal(size=(6, 3)), random.normal(size=(5, 3))
    dense = polyline.resample(line, 20_000)
    arcs, distances = polyline.project(line, queries)
    expected = np.linalg.norm(dense - queries[:, None], axis=2).min(axis=1)
    assert distances == pytest.approx(expected, abs=1e-3)
    assert np.linalg.norm(polyline.point_at(line, arcs) - queries, axis=1) == pytest.approx(
        distances
    )
