# For the plant alone, which here plays the hardware under ros2_control. The cell uses ur5e_2f85.
format: 1
extends: ur5e_2f85
name: ur5e_2f85_hil_plant

arm:
  driver: joint_state
  command_topic: /robot_joint_commands
  state_topic: /robot_joint_states

gripper:
  driver: joint_state
  command_topic: /robot_joint_commands
