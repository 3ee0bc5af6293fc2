"""The processor time of the lens models, and of decoding each form of a 640x480 frame."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from hardware_profiles.loading import load_profile
from hardware_profiles.schema.camera import CLOUD, COMPRESSED_IMAGE, IMAGE
from perception_bridge.streams.frames import Expected, decode_frame
from qualification.tasks.loading import task_named
from sim_bridge.plant.camera import PlantCamera
from sim_bridge.plant.plant import Plant
from twinloop_io.ros.images import frame_to_msgs

_SEED = 200000
_POINTS = 2000
_FORMS = {
    "raw": {"color": IMAGE, "depth": IMAGE},
    "JPEG and compressedDepth": {"color": COMPRESSED_IMAGE, "depth": COMPRESSED_IMAGE},
    "organized cloud": {"cloud": CLOUD},
}


def _report(name: str, work: Callable[[], object]) -> None:
    times_s = []
    for _ in range(50):
        start_s = time.process_time()
        work()
        times_s.append(time.process_time() - start_s)
    print(f"{name}: {np.median(times_s) * 1e3:.2f} ms")


def main() -> None:
    profile = load_profile("ur5e_2f85")
    pinhole = profile.camera.intrinsics
    barrel = replace(pinhole, fx_px=440, fy_px=440, distortion=(-0.36, 0.11, 0.001, 0.0005))
    seen_px = np.random.default_rng(_SEED).random((_POINTS, 2)) * (640, 480)
    for name, lens in {"pinhole": pinhole, "k1 = -0.36": barrel}.items():
        rays = lens.rays(*seen_px.T)
        _report(f"{name}, {_POINTS} rays", partial(lens.rays, *seen_px.T))
        _report(f"{name}, {_POINTS} pixels", partial(lens.pixels, rays))
        print(f"{name}, worst round trip: {np.abs(lens.pixels(rays) - seen_px).max():.4f} px")

    scene = task_named("thread_rope").stage(profile, _SEED, {})
    camera = PlantCamera(profile.camera, scene, Plant(profile, scene).world)
    camera.expose(0.0)
    frame, expected = camera.deliver(1.0), Expected.of(profile.camera, masked=False)
    assert frame
    for name, types in _FORMS.items():
        messages = frame_to_msgs(frame, profile.camera.frame, types)
        _report(name, partial(decode_frame, messages, expected))
    cloud = messages["cloud"]
    cloud.width, cloud.height = cloud.width * cloud.height, 1
    _report("unorganized cloud", partial(decode_frame, messages, expected))


if __name__ == "__main__":
    main()
