format: 1
name: ur5e_2f85
model: ur5e_2f85
arm:
  revisions: {hardware: UR5e, firmware: PolyScope 5, controller: ur_robot_driver for Jazzy}
  base_frame: base_link
  tool_site: tcp
  joints:
  - name: shoulder_pan_joint
    range_rad: [-6.283185307, 6.283185307]
    continuous: false
    max_velocity_rad_s: 3.141592654
    max_acceleration_rad_s2: 5.0
    max_jerk_rad_s3: 100.0
    max_effort_nm: 150.0
    home_rad: 0.0
  - name: shoulder_lift_joint
    range_rad: [-6.283185307, 6.283185307]
    continuous: false
    max_velocity_rad_s: 3.141592654
    max_acceleration_rad_s2: 5.0
    max_jerk_rad_s3: 100.0
    max_effort_nm: 150.0
    home_rad: -1.85
  - name: elbow_joint
    range_rad: [-3.141592654, 3.141592654]
    continuous: false
    max_velocity_rad_s: 3.141592654
    max_acceleration_rad_s2: 5.0
    max_jerk_rad_s3: 100.0
    max_effort_nm: 150.0
    home_rad: 2.05
  - name: wrist_1_joint
    range_rad: [-6.283185307, 6.283185307]
    continuous: false
    max_velocity_rad_s: 3.141592654
    max_acceleration_rad_s2: 5.0
    max_jerk_rad_s3: 100.0
    max_effort_nm: 28.0
    home_rad: -1.7708
  - name: wrist_2_joint
    range_rad: [-6.283185307, 6.283185307]
    continuous: false
    max_velocity_rad_s: 3.141592654
    max_acceleration_rad_s2: 5.0
    max_jerk_rad_s3: 100.0
    max_effort_nm: 28.0
    home_rad: -1.5708
  - name: wrist_3_joint
    range_rad: [-6.283185307, 6.283185307]
    continuous: false
    max_velocity_rad_s: 3.141592654
    max_acceleration_rad_s2: 5.0
    max_jerk_rad_s3: 100.0
    max_effort_nm: 28.0
    home_rad: -1.5708
  link_poses: {}
  driver: trajectory_topic
  driver_options: {}
  command_topic: scaled_joint_trajectory_controller/joint_trajectory
  setpoint_rate_hz: 250.0
  state_topic: joint_states
  state_rate_hz: 500.0
  speed_scaling_topic: speed_scaling_state_broadcaster/speed_scaling
  program_running_topic: io_and_status_controller/robot_program_running
  quirks: {deaf_for_s: 0.0}
gripper:
  revisions: {hardware: 2F-85, firmware: '', controller: forward_command_controller}
  joint: robotiq_85_left_knuckle_joint
  pad_geoms: [left_pad, right_pad]
  pad_width_m: 0.022
  opening:
  - [0.0, 0.08492]
  - [0.1, 0.07588]
  - [0.2, 0.06618]
  - [0.3, 0.05593]
  - [0.4, 0.04523]
  - [0.5, 0.03418]
  - [0.6, 0.0229]
  - [0.7, 0.0115]
  - [0.7929, 0.00089]
  speed_m_s: 0.106
  force_n: 20.0
  steps: 230
  driver: forward_position
  driver_options: {}
  command_topic: robotiq_gripper_controller/commands
  state_rate_hz: 50.0
camera:
  revisions: {hardware: '', firmware: '', controller: ''}
  frame: camera_color_optical_frame
  rate_hz: 15.0
  max_latency_s: 0.12
  optical_pose:
    position_m: [1.28, 0.24, 0.8]
    rpy_rad: [-2.36, 0.0, 1.915]
  calibration:
    width_px: 640
    height_px: 480
    fx_px: 615.0
    fy_px: 615.0
    cx_px: 319.5
    cy_px: 239.5
    distortion_model: plumb_bob
    distortion: []
  depth_noise_at_1m_m: 0.001
  color_topic: camera/camera/color/image_raw
  color_transport: raw
  depth_topic: camera/camera/aligned_depth_to_color/image_raw
  depth_transport: raw
  info_topic: camera/camera/color/camera_info
  rectified: false
  mask_transport: raw
  mask_latency_s: 0.5
  artefacts:
    color_noise: 4.0
    blur_px: 0.6
    gain: [0.8, 1.2]
    tint: 0.04
    gradient: 0.15
    flicker: 0.02
    depth_noise_grain_px: 0.0
    hole_share: 0.01
    patch_share: 0.01
    patch_px: 8.0
    stereo_baseline_m: 0.05
    edge_hole_share: 0.1
    flying_share: 0.3
    delay_s: [0.03, 0.08]
    overtaking: false
    dropout_share: 0.02
    dropout_frames: 1
wrist:
  revisions: {hardware: '', firmware: '', controller: ''}
  frame: tool0_controller
  rate_hz: 500.0
  max_latency_s: 0.05
  delay_s: [0.002, 0.006]
  dropout_share: 0.001
  site: tool0
  topic: force_torque_sensor_broadcaster/wrench
  noise_n: 0.3
  drift_n_s: 0.02
  tool_mass_kg: 0.931
  contact_n: 1.0
touch:
  revisions: {hardware: '', firmware: '', controller: ''}
  frame: fingertips
  rate_hz: 100.0
  max_latency_s: 0.05
  delay_s: [0.005, 0.015]
  dropout_share: 0.01
  topic: fingertip_touch/taxels
  rows: 7
  columns: 4
  pitch_m: 0.0054
  noise_n: 0.01
  drift_n_s: 0.001
qos:
  camera/camera/color/image_raw: {reliability: reliable}
  camera/camera/aligned_depth_to_color/image_raw: {reliability: reliable}
control:
  mode: lead
  rate_hz: 50.0
  first_point_s: 0.002
  tool_speed_m_s: 0.3
  tool_acceleration_m_s2: 0.8
  joint_speed_rad_s: 1.0
  commissioning_speed: 0.25
  workspace:
    x_m: [-1.1, 1.1]
    y_m: [-1.1, 1.1]
    z_m: [-0.02, 1.3]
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
  base_pose:
    position_m: [0.0, 0.0, 0.0]
    rpy_rad: [0.0, 0.0, 0.0]
  tool:
    position_m: [0.0, 0.0, 0.0]
    rpy_rad: [0.0, 0.0, 0.0]
    payload_kg: 0.0
  table_height_m: 0.0
  work_x_m: [0.2, 0.78]
  work_y_m: [-0.52, 0.48]
  obstacles: {}
  objects: {}
  eyelet:
    position_m: [0.5, 0.2, 0.04]
    yaw_rad: 1.5708
    bore_m: [0.025, 0.03]
    wire_radius_m: 0.003
  clips:
    count: 3
    slot_m: 0.016
    length_m: 0.012
    height_m: 0.02
    wire_radius_m: 0.002
    places: []
  anchor:
    stiffness_n_m: [200.0, 2000.0]
    max_tension_n: 5.0
  items:
    box_m: [0.03, 0.06]
    cup_diameter_m: [0.05, 0.065]
    cup_height_m: [0.05, 0.08]
    mass_kg: [0.02, 0.2]
    pad_friction: [0.5, 1.2]
  rope:
    color: '#E8581C'
    length_m: [0.4, 0.6]
    diameter_m: [0.005, 0.008]
    modulus_pa: [1000000.0, 20000000.0]
    density_kg_m3: [600.0, 850.0]
    pad_friction: [0.5, 1.2]
    max_tension_n: 2.0
