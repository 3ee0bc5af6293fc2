# The UR5e's cell, with a second, short-range RGB-D camera on the wrist.
format: 1
extends: ur5e_2f85
name: ur5e_2f85_wrist

cameras:
  wrist:
    link: tool0
    frame: wrist_color_optical_frame
    optical_pose:  # Beside the gripper, and leaning 20 degrees towards the fingertips.
      position_m: [0.0, 0.068, 0.075]
      rpy_rad: [-0.349, 0.0, 3.1416]
    housing_m: [0.042, 0.042, 0.023]
    calibration: {width_px: 640, height_px: 480, fx_px: 430, fy_px: 430, cx_px: 319.5, cy_px: 239.5}
    rate_hz: 15
    max_latency_s: 0.12
    depth_noise_at_1m_m: 0.004  # Its two lenses are close together.
    color_topic: /wrist/camera/color/image_raw
    depth_topic: /wrist/camera/aligned_depth_to_color/image_raw
    info_topic: /wrist/camera/color/camera_info
    artefacts:  # For the plant: our guess.
      blur_px: 0.6
      gain: [0.8, 1.2]
      tint: 0.04
      gradient: 0.15
      flicker: 0.02
      patch_share: 0.01
      stereo_baseline_m: 0.018
      edge_hole_share: 0.1
      flying_share: 0.3
      dropout_share: 0.02

qos:
  /wrist/camera/color/image_raw: {reliability: reliable}
  /wrist/camera/aligned_depth_to_color/image_raw: {reliability: reliable}
