# A seven-joint Kinova Gen3 with a Robotiq 2F-85, a fixed RGB-D camera and fingertip touch.
# Positions are in base_link. Topics are resolved under the cell's namespace, "/" by default.
format: 1
name: gen3_2f85
model: gen3_2f85

arm:
  revisions: {hardware: Gen3 7 DoF, controller: ros2_kortex}
  base_frame: base_link
  tool_site: tcp
  # Range, velocity and effort: kortex_description. Acceleration: Kinova's MoveIt configuration.
  # The endless joints are kept to a turn each way, the vendor's range with an external cable.
  # The jerk limit is ours: full acceleration in 50 ms.
  joints:
    - &large
      name: joint_1
      range_rad: [-6.283185307, 6.283185307]
      continuous: true
      max_velocity_rad_s: 1.3963
      max_acceleration_rad_s2: 8.6
      max_jerk_rad_s3: 172.0
      max_effort_nm: 39.0
      home_rad: 0.0
    - {<<: *large, name: joint_2, range_rad: [-2.24, 2.24], continuous: false, home_rad: 0.1}
    - {<<: *large, name: joint_3}
    - {<<: *large, name: joint_4, range_rad: [-2.57, 2.57], continuous: false, home_rad: 1.85}
    - &small {<<: *large, name: joint_5, max_velocity_rad_s: 1.2218, max_effort_nm: 9.0}
    - {<<: *small, name: joint_6, range_rad: [-2.09, 2.09], continuous: false, home_rad: 1.1916}
    - {<<: *small, name: joint_7}
  state_topic: /joint_states
  state_rate_hz: 1000
  driver: trajectory_topic
  command_topic: /joint_trajectory_controller/joint_trajectory

gripper:
  revisions: {hardware: 2F-85, controller: parallel_gripper_action_controller}
  joint: robotiq_85_left_knuckle_joint
  pad_geoms: [left_pad, right_pad]
  pad_width_m: 0.022
  opening:  # [joint in rad, gap in m], along the linkage's arc
    - [0.0, 0.08492]
    - [0.1, 0.07588]
    - [0.2, 0.06618]
    - [0.3, 0.05593]
    - [0.4, 0.04523]
    - [0.5, 0.03418]
    - [0.6, 0.02290]
    - [0.7, 0.01150]
    - [0.7929, 0.00089]
  speed_m_s: 0.106  # The 2F-85 spans 0.02 to 0.15.
  force_n: 20.0     # The least that it can apply.
  effort_scale: {full: 100, force_n: [20, 235]}  # kortex_driver takes percent.
  reported_closed: 0.81
  driver: parallel_gripper_command
  command_topic: /robotiq_gripper_controller/gripper_cmd
  state_rate_hz: 50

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

# An add-on, modelled with no mass or length: the Gen3 has no wrist sensor, and its driver
# publishes no wrench.
wrist:
  revisions: {hardware: example}
  site: flange
  frame: end_effector_link
  topic: /force_torque_sensor_broadcaster/wrench
  rate_hz: 500
  noise_n: 0.3
  drift_n_s: 0.02
  delay_s: [0.002, 0.006]
  dropout_share: 0.001
  tool_mass_kg: 0.921

touch:  # An add-on: the stock fingers have no touch sensor.
  revisions: {hardware: example}
  frame: fingertips
  topic: /fingertip_touch/taxels
  rate_hz: 100
  rows: 7
  columns: 4
  pitch_m: 0.0054
  noise_n: 0.01
  drift_n_s: 0.001
  delay_s: [0.005, 0.015]
  dropout_share: 0.01

qos:  # An image is many datagrams, and best effort loses it with any one of them.
  /camera/camera/color/image_raw: {reliability: reliable}
  /camera/camera/aligned_depth_to_color/image_raw: {reliability: reliable}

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
