<?xml version="1.0"?>
<!-- UR's own description with a Robotiq 2F-85, so that one controller manager drives both. -->
<robot xmlns:xacro="http://wiki.ros.org/xacro" name="$(arg name)">
  <xacro:include filename="$(find ur_robot_driver)/urdf/ur.urdf.xacro"/>
  <xacro:include filename="$(find robotiq_description)/urdf/ur_to_robotiq_adapter.urdf.xacro"/>
  <xacro:include filename="$(find robotiq_description)/urdf/robotiq_2f_85_macro.urdf.xacro"/>

  <xacro:arg name="gripper_port" default="/dev/ttyUSB0"/>
  <xacro:ur_to_robotiq prefix="" parent="tool0" child="gripper_mount"/>
  <!-- The stock force is half of 235 N. 0 is the least that the gripper can apply, 20 N. -->
  <xacro:robotiq_gripper name="robotiq" prefix="" parent="gripper_mount"
      com_port="$(arg gripper_port)" gripper_force_multiplier="0.0"
      use_fake_hardware="$(arg use_mock_hardware)">
    <origin xyz="0 0 0" rpy="0 0 0"/>
  </xacro:robotiq_gripper>
</robot>
