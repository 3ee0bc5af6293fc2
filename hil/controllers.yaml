# The controllers' names give the topics of the ur5e_2f85 profile.
controller_manager:
  ros__parameters:
    update_rate: 500
    thread_priority: 0  # A real-time thread would starve the plant that it waits for.
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    scaled_joint_trajectory_controller:
      type: joint_trajectory_controller/JointTrajectoryController
    robotiq_gripper_controller:
      type: forward_command_controller/ForwardCommandController

scaled_joint_trajectory_controller:
  ros__parameters:
    joints:
      - shoulder_pan_joint
      - shoulder_lift_joint
      - elbow_joint
      - wrist_1_joint
      - wrist_2_joint
      - wrist_3_joint
    command_interfaces: [position]
    state_interfaces: [position, velocity]

robotiq_gripper_controller:
  ros__parameters:
    joints: [robotiq_85_left_knuckle_joint]
    interface_name: position
