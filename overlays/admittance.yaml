# ros2_controllers' admittance controller behind a trajectory controller, for a UR's joints.
# It starts rigid. twinloop gives it its gains for each compliant motion.
/**/admittance_controller:
  ros__parameters:
    joints:
      [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    chainable_command_interfaces: [position, velocity]
    kinematics:
      plugin_name: kinematics_interface_kdl/KinematicsInterfaceKDL
      plugin_package: kinematics_interface
      base: base_link
      tip: tool0
      alpha: 0.0005
    ft_sensor: {name: tcp_fts_sensor, frame: {id: tool0}}
    control: {frame: {id: base_link}}
    fixed_world_frame: {frame: {id: base_link}}
    gravity_compensation: {frame: {id: tool0}, CoG: {pos: [0.0, 0.0, 0.0], force: 0.0}}
    admittance:
      selected_axes: [false, false, false, false, false, false]
      mass: [1.0, 1.0, 1.0, 1.0, 1.0, 1.0]
      damping_ratio: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
      stiffness: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]

/**/joint_trajectory_controller:
  ros__parameters:
    joints:
      [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
    command_joints:
      - admittance_controller/shoulder_pan_joint
      - admittance_controller/shoulder_lift_joint
      - admittance_controller/elbow_joint
      - admittance_controller/wrist_1_joint
      - admittance_controller/wrist_2_joint
      - admittance_controller/wrist_3_joint
    command_interfaces: [position]
    state_interfaces: [position, velocity]
    interpolate_from_desired_state: true
