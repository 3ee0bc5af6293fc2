# A Universal Robots UR5e with a Robotiq 2F-85, a fixed RGB-D camera and fingertip touch.
# Positions are in base_link. Topics are resolved under the cell's namespace, "/" by default.
format: 1
name: ur5e_2f85
model: ur5e_2f85

arm:
  revisions: {hardware: UR5e, firmware: PolyScope 5, controller: ur_robot_driver for Jazzy}
  base_frame: base_link
  tool_site: tcp
  # Range, velocity and effort: ur_description's UR5e limits. Acceleration: ur_moveit_config.
  # The vendor publishes no jerk limit; ours reaches full acceleration in 50 ms.
  joints:
    - &large
      name: shoulder_pan_joint
      range_rad: [-6.283185307, 6.283185307]
      max_velocity_rad_s: 3.141592654
      max_acceleration_rad_s2: 5.0
      max_jerk_rad_s3: 100.0
      max_effort_nm: 150.0
      home_rad: 0.0
    - {<<: *large, name: shoulder_lift_joint, home_rad: -1.85}
    - {<<: *large, name: elbow_joint, range_rad: [-3.141592654, 3.141592654], home_rad: 2.05}
    - {<<: *large, name: wrist_1_joint, max_effort_nm: 28.0, home_rad: -1.7708}
    - {<<: *large, name: wrist_2_joint, max_effort_nm: 28.0, home_rad: -1.5708}
    - {<<: *large, name: wrist_3_joint, max_effort_nm: 28.0, home_rad: -1.5708}
  state_topic: /joint_states
  state_rate_hz: 500
  driver: trajectory_topic
  command_topic: /scaled_joint_trajectory_controller/joint_trajectory
  speed_scaling_topic: /speed_scaling_state_broadcaster/speed_scaling
  program_running_topic: /io_and_status_controller/robot_program_running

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
  effort_scale: {full: 235, force_n: [20, 235]}  # robotiq_driver's gripper_max_force.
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

wrist:
  site: tool0
  frame: tool0_controller
  topic: /force_torque_sensor_broadcaster/wrench
  rate_hz: 500
  noise_n: 0.3
  drift_n_s: 0.02
  delay_s: [0.002, 0.006]
  dropout_share: 0.001
  tool_mass_kg: 0.0  # The robot removes the payload that is set on its pendant.
  posture_error_n_rad: 2.0  # Our guess.
  zeroed_at_program_start: true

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
  first_point_s: 0.002  # One cycle of the trajectory controller.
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
