"""The plant's camera does what its profile declares, on a block that floats over a floor."""

from types import SimpleNamespace

import cv2
import mujoco
import numpy as np
import pytest

from hardware_profiles.loading import load_profile
from hardware_profiles.schema import Camera
from sim_bridge.plant.camera import PlantCamera
from sim_bridge.plant.errors import Errors
from sim_bridge.world.appearance import PLAIN
from twinloop_types.errors import InputError
from twinloop_types.geometry import Pose

from support import SEED, write_profile

WORLD = """<mujoco><worldbody>
<geom type="box" size="3 3 .1" pos="0 0 1.1" rgba=".5 .5 .5 1"/>
<body pos=".1 0 .5"><freejoint/><geom type="box" size=".1 .1 1e-4" rgba="1 0 0 1"/></body>
</worldbody></mujoco>"""
LENS = {"width_px": 160, "height_px": 120, "fx_px": 150, "fy_px": 150, "cx_px": 79.5, "cy_px": 59.5}


@pytest.fixture
def film(profile):
    def film(count=1, noise_m=0.0, distortion=(), **artefacts):
        """Each frame that arrives, with its delay."""
        declared = profile.camera.model_dump() | {
            "calibration": LENS | {"distortion": distortion},
            "depth_noise_at_1m_m": noise_m,
            "artefacts": {"color_noise": 0, "hole_share": 0} | artefacts,
        }
        model = mujoco.MjModel.from_xml_string(WORLD)
        world = SimpleNamespace(model=model, data=mujoco.MjData(model), appearance=PLAIN)
        mujoco.mj_forward(model, world.data)
        scene = SimpleNamespace(
            seed=SEED,
            camera_errors=lambda _: Errors(),
            cameras={"main": Pose(np.zeros(3), np.eye(3))},
        )
        camera, arrived = PlantCamera(Camera(**declared), scene, world), []
        for step in range(10 * count + 100):
            if step % 10 == 0 and step < 10 * count:
                camera.expose(step / 200)
            while frame := camera.deliver(step / 200):
                arrived.append((frame, step / 200 - frame.stamp_s))
        return arrived if count > 1 else arrived[0][0]

    return film


def test_the_lens_moves_the_blocks_corner_to_where_opencv_puts_it(film):
    rows, columns = np.nonzero(film(distortion=(-0.36, 0.11)).depth_mm == 500)
    k, d = np.array([[150, 0, 79.5], [0, 150, 59.5], [0, 0, 1]]), np.array([-0.36, 0.11, 0, 0])
    corner_px = cv2.projectPoints(np.array([[0.2, 0.1, 0.5]]), np.zeros(3), np.zeros(3), k, d)[0]
    outermost = (rows + columns).argmax()
    assert (columns[outermost], rows[outermost]) == pytest.approx(corner_px.ravel(), abs=1)


def test_the_stereo_shadow_is_as_wide_as_the_step_in_disparity(film):
    # 150 px * 0.07 m * (1/0.5 m - 1/1 m) is 10.5 px, left of the block.
    depth_mm = film(stereo_baseline_m=0.07).depth_mm
    assert np.flatnonzero(depth_mm[60] == 0).tolist() == list(range(70, 80))
    assert depth_mm[:29].all()


def test_flying_pixels_and_edge_holes_keep_to_edges(film):
    clean_mm, spoiled_mm = film().depth_mm, film(flying_share=0.5, edge_hole_share=0.2).depth_mm
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    edge = cv2.morphologyEx(clean_mm, cv2.MORPH_GRADIENT, cross) > 0
    assert np.array_equal(spoiled_mm[~edge], clean_mm[~edge])
    assert (spoiled_mm[edge] == 0).mean() == pytest.approx(0.2, abs=0.05)
    assert (abs(spoiled_mm[edge] - 750.0) < 250).mean() == pytest.approx(0.4, abs=0.06)


def test_patches_clump_and_grain_keeps_the_declared_noise(film):
    depth_mm = film(noise_m=0.005, depth_noise_grain_px=2, patch_share=0.1).depth_mm[:, :75]
    holes = depth_mm == 0
    assert holes.mean() == pytest.approx(0.1, abs=0.05)
    assert holes[1:][holes[:-1]].mean() > 0.7
    assert depth_mm[~holes].std() == pytest.approx(5, rel=0.15)
    both = ~holes[1:] & ~holes[:-1]
    assert np.corrcoef(depth_mm[1:][both], depth_mm[:-1][both])[0, 1] > 0.85


def test_lighting_and_blur(film):
    plain = film().rgb.astype(float)
    assert film(gain=(1.5, 1.5)).rgb == pytest.approx(1.5 * plain, abs=1)
    lit = film(gradient=0.3).rgb[..., 0] / plain[..., 0]
    assert (lit.min(), lit.max()) == pytest.approx((0.7, 1.3), abs=0.03)
    levels = [frame.rgb.mean() / plain.mean() for frame, _ in film(30, flicker=0.2)]
    assert (min(levels), max(levels)) == pytest.approx((0.8, 1.2), abs=0.05)
    assert plain[60, 79, 1] > film(blur_px=1).rgb[60, 79, 1] > film(blur_px=1).rgb[60, 80, 1] > 0


def test_delay_overtaking_and_dropout(film):
    arrived = film(400, delay_s=(0.1, 0.3), overtaking=True, dropout_share=0.3, dropout_frames=3)
    numbers = [round(20 * frame.stamp_s) for frame, _ in arrived]
    assert len(numbers) / 400 == pytest.approx(0.7, abs=0.08)
    assert numbers != sorted(numbers)
    assert not ((np.diff(sorted(numbers)) - 1) % 3).any()
    assert all(0.1 <= delay_s <= 0.305 for _, delay_s in arrived)
    in_order = [frame.stamp_s for frame, _ in film(20, delay_s=(0.1, 0.3))]
    assert in_order == sorted(in_order)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cloud_topic: /points", "one of depth_topic and cloud_topic"),
        ("color_topic: null", "add color_topic or mask_topic"),
        ("color_topic: /rgb/compressed", "set color_transport to compressed"),
        ("mask_topic: /camera/camera/color/image_raw", "the same name"),
        ("rectified: true, calibration: {distortion: [0.1]}", "camera_info's P"),
        ("calibration: {width_px: 1280, height_px: 720}", "camera.calibration: the principal"),
        ("artefacts: {delay_s: [-1, 0]}", "keep it in 0 to 2"),
    ],
)
def test_a_camera_that_cannot_be_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load_profile(write_profile(tmp_path, f"camera: {{{text}}}"))
