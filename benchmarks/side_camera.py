"""A second fixed camera for the shipped cell, as its section of a profile."""

SIDE_CAMERA = {
    "frame": "side_optical_frame",
    "optical_pose": {"position_m": [0.9, -0.75, 0.8], "rpy_rad": [-2.3, 0.0, 0.49]},
    "calibration": {
        **{"width_px": 640, "height_px": 480},
        **{"fx_px": 615, "fy_px": 615, "cx_px": 319.5, "cy_px": 239.5},
    },
    "rate_hz": 15,
    "max_latency_s": 0.12,
    "depth_noise_at_1m_m": 0.001,
    "color_topic": "side/color",
    "depth_topic": "side/depth",
}
