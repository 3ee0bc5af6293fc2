# A Franka FR3 with the Franka Hand, a fixed RGB-D camera and fingertip touch.
# Positions are in fr3_link0. Topics are resolved under the cell's namespace, "/" by default.
format: 1
name: fr3_hand
model: fr3_hand

arm:
  revisions: {hardware: FR3, controller: franka_ros2}
  base_frame: fr3_link0
  tool_site: tcp
  # Range, velocity and effort: franka_description's FR3 limits. Acceleration: half of the
  # 10 rad/s^2 that libfranka allows. The jerk limit is ours: full acceleration in 50 ms.
  # Deadband: franka_description's friction of 0.2 Nm over each gain of the stock controller.
  joints:
    - &large
      name: fr3_joint1
      range_rad: [-2.7437, 2.7437]
      max_velocity_rad_s: 2.62
      max_acceleration_rad_s2: 5.0
      max_jerk_rad_s3: 100.0
      max_effort_nm: 87.0
      home_rad: 0.0
      deadband_rad: 0.00033
    - {<<: *large, name: fr3_joint2, range_rad: [-1.7837, 1.7837], home_rad: -0.5}
    - {<<: *large, name: fr3_joint3, range_rad: [-2.9007, 2.9007]}
    - {<<: *large, name: fr3_joint4, range_rad: [-3.0421, -0.1518], home_rad: -2.55}
    - &small
      <<: *large
      name: fr3_joint5
      range_rad: [-2.8065, 2.8065]
      max_velocity_rad_s: 5.26
      max_effort_nm: 12.0
      deadband_rad: 0.0008
    - <<: *small
      name: fr3_joint6
      range_rad: [0.5445, 4.5169]
      max_velocity_rad_s: 4.18
      home_rad: 2.05
      deadband_rad: 0.00133
    - <<: *small
      name: fr3_joint7
      range_rad: [-3.0159, 3.0159]
      home_rad: -0.7854
      deadband_rad: 0.004
  state_topic: /franka/joint_states  # /joint_states is only a 30 Hz merge.
  state_rate_hz: 1000
  driver: trajectory_topic
  command_topic: /fr3_arm_controller/joint_trajectory
  quirks:
    reflex_step_rad: 4.0e-5  # 10 rad/s^2 x (2 ms)^2: twice what the limit above can ask for.

gripper:
  revisions: {hardware: Franka Hand, controller: franka_gripper}
  joint: fr3_finger_joint1
  pad_geoms: [left_pad, right_pad]
  pad_width_m: 0.0175
  opening:  # [joint in m, gap in m]: each finger travels half the width.
    - [0.04, 0.08]
    - [0.0, 0.0]
  speed_m_s: 0.1  # The driver's default_speed.
  force_n: 30.0   # The least that it can apply, by libfranka's maintainers.
  driver: franka_hand
  command_topic: /franka_gripper/grasp
  state_topic: /franka_gripper/joint_states
  state_rate_hz: 15

camera:
  frame: camera_color_optical_frame
  optical_pose:  # Across the table from the arm, and side-on to the threading.
    position_m: [1.28, 0.24, 0.8]
    rpy_rad: [-2.36, 0.0, 1.915]
  calibration: {width_px: 640, height_px: 480, fx_px: 615, fy_px: 615, cx_px: 319.5, cy_px: 239.5}
  rate_hz: 15
  max_latency_s: 0.12
  depth_noise_at_1m_m: 0.001
  color_topic: /camera/camera/color/image_raw
  depth_topic: /camera/camera/aligned_depth_to_color/image_raw
  info_topic: /camera/camera/color/camera_info
  artefacts:  # For the plant: our guess at a stereo camera in a workshop.
    blur_px: 0.6
    gain: [0.8, 1.2]
    tint: 0.04
    gradient: 0.15
    flicker: 0.02
    patch_share: 0.01
    stereo_baseline_m: 0.05
    edge_hole_share: 0.1
    flying_share: 0.3
    dropout_share: 0.02

# The FR3 has no wrist sensor: this is its estimate from the joints' torques, less the hand's
# weight. The real estimate drifts with the pose, which the plant's does not.
wrist:
  site: flange
  frame: fr3_hand_tcp
  topic: /franka_robot_state_broadcaster/external_wrench_in_stiffness_frame
  rate_hz: 1000
  noise_n: 0.3
  drift_n_s: 0.02
  delay_s: [0.002, 0.006]
  dropout_share: 0.001
  tool_mass_kg: 0.0
  sign: -1  # libfranka reports the force that the robot applies.
  rpy_rad: [0.0, 0.0, -1.5708]  # The stiffness frame's y is the fingers' travel.

touch:  # An add-on: the stock fingers have no touch sensor.
  revisions: {hardware: example}
  frame: fingertips
  topic: /fingertip_touch/taxels
  rate_hz: 100
  rows: 4
  columns: 4
  pitch_m: 0.0043
  noise_n: 0.01
  drift_n_s: 0.001
  delay_s: [0.005, 0.015]
  dropout_share: 0.01

qos:  # An image is many datagrams, and best effort loses it with any one of them.
  /camera/camera/color/image_raw: {reliability: reliable}
  /camera/camera/aligned_depth_to_color/image_raw: {reliability: reliable}
  # A reliable subscriber would not match the broadcaster.
  /franka_robot_state_broadcaster/external_wrench_in_stiffness_frame: {reliability: best_effort}

control:
  mode: lead
  rate_hz: 50
  first_point_s: 0.001  # One cycle of the trajectory controller.
  tool_speed_m_s: 0.3
  tool_acceleration_m_s2: 0.8
  joint_speed_rad_s: 1.0
  workspace: {x_m: [-1.1, 1.1], y_m: [-1.1, 1.1], z_m: [-0.02, 1.3]}
  settled_rad: 0.0008
  slow_lag_rad: 0.08
  wait_lag_rad: 0.15
  max_lag_rad: 0.35
  max_stray_rad: 0.03
  max_load_n: 40.0
  state_timeout_s: 0.25
  stall_timeout_s: 1.0

cell:
  confirmed: false
  table_height_m: 0.0
  work_x_m: [0.2, 0.78]
  work_y_m: [-0.52, 0.48]
  eyelet:
    position_m: [0.5, 0.2, 0.04]
    yaw_rad: 1.5708
    bore_m: [0.025, 0.030]
    wire_radius_m: 0.003
  clips: {slot_m: 0.016, length_m: 0.012, height_m: 0.02, wire_radius_m: 0.002}
  anchor: {stiffness_n_m: [200, 2000], max_tension_n: 5.0}
  items:
    box_m: [0.03, 0.06]
    cup_diameter_m: [0.05, 0.065]
    cup_height_m: [0.05, 0.08]
    mass_kg: [0.02, 0.2]
    pad_friction: [0.5, 1.2]
  rope:
    color: "#E8581C"
    length_m: [0.4, 0.6]
    diameter_m: [0.005, 0.008]
    modulus_pa: [1.0e+6, 20.0e+6]
    density_kg_m3: [600, 850]
    pad_friction: [0.5, 1.2]
    max_tension_n: 2.0
