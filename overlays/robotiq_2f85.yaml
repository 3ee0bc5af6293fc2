# The gripper of the ur5e_2f85 profile, for the arm's controller manager.
robotiq_gripper_controller:
  ros__parameters:
    type: parallel_gripper_action_controller/GripperActionController
    joint: robotiq_85_left_knuckle_joint
    allow_stalling: true
    # Without these two interfaces, the controller ignores a goal's effort and speed.
    max_effort_interface: robotiq_85_left_knuckle_joint/set_gripper_max_effort
    max_velocity_interface: robotiq_85_left_knuckle_joint/set_gripper_max_velocity
    max_effort: 0.0  # The driver's 0 is the gripper's least, 20 N.
    max_velocity: 0.099  # Of the driver's 0.15. The fingers then close at 0.106 m/s.
