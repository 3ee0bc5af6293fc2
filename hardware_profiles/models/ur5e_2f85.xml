<!--
  A UR5e with a Robotiq 2F-85, made of primitives. The world frame is base_link.
  Link frames, masses and centres of mass: Universal Robots' ur_description (UR5e).
  Finger pivots, masses and outer sizes: PickNik's robotiq_description (2F-85).
  Limits and servos are added from the profile.
-->
<mujoco model="ur5e_2f85">
  <compiler angle="radian" eulerseq="XYZ"/>

  <asset>
    <material name="metal" rgba="0.74 0.76 0.79 1"/>
    <material name="cap" rgba="0.45 0.66 0.82 1"/>
    <material name="black" rgba="0.17 0.17 0.19 1"/>
    <material name="rubber" rgba="0.3 0.32 0.36 1"/>
  </asset>

  <default>
    <equality solref="0.004 1" solimp="0.99 0.999 0.001"/>
    <default class="arm">
      <joint axis="0 0 1" armature="0.1"/>
      <geom type="capsule" material="metal"/>
    </default>
    <!-- The linkage meets everything but itself; the pads also meet each other. -->
    <default class="linkage">
      <joint axis="0 -1 0" armature="0.005"/>
      <geom type="box" material="black" contype="2" conaffinity="1"/>
      <!-- A pad's x is its face's normal, y runs across it and z towards the fingertip. -->
      <default class="pad">
        <geom size="0.00315 0.011 0.019" pos="-0.02215 0 0.032" mass="0.01" material="rubber"
              contype="6" conaffinity="5" priority="2" solref="0.004 1" solimp="0.99 0.999 0.001"/>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="base" childclass="arm" euler="0 0 3.141592654">
      <geom type="cylinder" size="0.075 0.049" pos="0 0 0.05" mass="4"/>
      <body name="shoulder" pos="0 0 0.1625">
        <joint name="shoulder_pan_joint"/>
        <inertial mass="3.761" pos="0 -0.00193 -0.02561" diaginertia="0.0102675 0.0102675 0.00666"/>
        <geom size="0.06" fromto="0 0 -0.04 0 0 0.02" material="cap"/>
        <body name="upper_arm" euler="1.570796327 0 0">
          <joint name="shoulder_lift_joint"/>
          <inertial mass="8.058" pos="-0.2125 0 0.11336" diaginertia="0.0151074 0.133886 0.133886"/>
          <geom size="0.06" fromto="0 0 0.09 0 0 0.15" material="cap"/>
          <geom size="0.054" fromto="0 0 0.138 -0.425 0 0.138"/>
          <geom size="0.06" fromto="-0.425 0 0.09 -0.425 0 0.15" material="cap"/>
          <body name="forearm" pos="-0.425 0 0">
            <joint name="elbow_joint"/>
            <inertial mass="2.846" pos="-0.2422 0 0.0265" diaginertia="0.004095 0.0312094 0.0312094"/>
            <geom size="0.056" fromto="0 0 0.01 0 0 0.05"/>
            <geom size="0.04" fromto="0 0 0.007 -0.3922 0 0.007"/>
            <geom size="0.042" fromto="-0.3922 0 -0.01 -0.3922 0 0.04" material="cap"/>
            <body name="wrist_1" pos="-0.3922 0 0.1333">
              <joint name="wrist_1_joint"/>
              <inertial mass="1.37" pos="0 -0.01634 -0.0018" diaginertia="0.0025599 0.0025599 0.0021942"/>
              <geom size="0.038" fromto="0 0 -0.05 0 0 0"/>
              <geom size="0.042" fromto="0 0.015 0 0 -0.03 0" material="cap"/>
              <body name="wrist_2" pos="0 -0.0997 0" euler="1.570796327 0 0">
                <joint name="wrist_2_joint"/>
                <inertial mass="1.3" pos="0 0.01634 -0.0018" diaginertia="0.0025599 0.0025599 0.0021942"/>
                <geom size="0.038" fromto="0 0 -0.05 0 0 0"/>
                <geom size="0.042" fromto="0 -0.015 0 0 0.035 0" material="cap"/>
                <body name="wrist_3" pos="0 0.0996 0" euler="1.570796327 3.141592654 3.141592654">
                  <joint name="wrist_3_joint"/>
                  <inertial mass="0.365" pos="0 0 -0.001159" diaginertia="9.89e-5 9.89e-5 1.321e-4"/>
                  <geom type="cylinder" size="0.038 0.022" pos="0 0 -0.022"/>
                  <!-- The gripper, on an 11 mm coupling. -->
                  <body name="gripper" pos="0 0 0.011">
                    <site name="tool0" pos="0 0 -0.011"/>
                    <!-- Between the ends of the pads when they are closed. -->
                    <site name="tcp" pos="0 0 0.16284"/>
                    <geom class="linkage" type="cylinder" size="0.0375 0.03" pos="0 0 0.019" mass="0.5232"/>
                    <geom class="linkage" size="0.033 0.03 0.013" pos="0 0 0.06" mass="0.13"/>
                    <geom class="linkage" size="0.0244 0.01 0.009" pos="0 0 0.081" mass="0.02"/>
                    <!-- The left finger. -->
                    <body name="left_knuckle" pos="0.03060114 0 0.05490452">
                      <joint name="robotiq_85_left_knuckle_joint" class="linkage"/>
                      <geom class="linkage" size="0.02 0.008 0.007" pos="0.015 0 -0.001" mass="0.0138"/>
                      <geom class="linkage" size="0.009 0.0135 0.027" pos="0.033 0 0.0197" euler="0 0.119 0" mass="0.0426"/>
                      <body name="left_finger_tip" pos="0.0371575 0 0.04342168">
                        <joint name="robotiq_85_left_finger_tip_joint" class="linkage" axis="0 1 0"/>
                        <geom class="linkage" size="0.0148 0.0135 0.0095" pos="-0.0089 0 0.0035" mass="0.0327"/>
                        <geom name="left_pad" class="pad" euler="0 0 3.141592654"/>
                      </body>
                    </body>
                    <body name="left_inner_knuckle" pos="0.0127 0 0.06142">
                      <joint name="robotiq_85_left_inner_knuckle_joint" class="linkage"/>
                      <geom class="linkage" size="0.006 0.0175 0.031" pos="0.0186 0 0.0217" euler="0 0.708 0" mass="0.0297" material="metal"/>
                    </body>
                    <!-- The right finger, in frames turned half a turn so that both close alike. -->
                    <body name="right_knuckle" pos="-0.03060114 0 0.05490452" euler="0 0 3.141592654">
                      <joint name="robotiq_85_right_knuckle_joint" class="linkage"/>
                      <geom class="linkage" size="0.02 0.008 0.007" pos="0.015 0 -0.001" mass="0.0138"/>
                      <geom class="linkage" size="0.009 0.0135 0.027" pos="0.033 0 0.0197" euler="0 0.119 0" mass="0.0426"/>
                      <body name="right_finger_tip" pos="0.0371575 0 0.04342168">
                        <joint name="robotiq_85_right_finger_tip_joint" class="linkage" axis="0 1 0"/>
                        <geom class="linkage" size="0.0148 0.0135 0.0095" pos="-0.0089 0 0.0035" mass="0.0327"/>
                        <geom name="right_pad" class="pad" euler="0 0 3.141592654"/>
                      </body>
                    </body>
                    <body name="right_inner_knuckle" pos="-0.0127 0 0.06142" euler="0 0 3.141592654">
                      <joint name="robotiq_85_right_inner_knuckle_joint" class="linkage"/>
                      <geom class="linkage" size="0.006 0.0175 0.031" pos="0.0186 0 0.0217" euler="0 0.708 0" mass="0.0297" material="metal"/>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <contact>
    <exclude body1="base" body2="shoulder"/>
  </contact>

  <!-- One motor drives the whole linkage, and the pads stay parallel. -->
  <equality>
    <joint joint1="robotiq_85_right_knuckle_joint" joint2="robotiq_85_left_knuckle_joint"/>
    <joint joint1="robotiq_85_left_inner_knuckle_joint" joint2="robotiq_85_left_knuckle_joint"/>
    <joint joint1="robotiq_85_right_inner_knuckle_joint" joint2="robotiq_85_left_knuckle_joint"/>
    <joint joint1="robotiq_85_left_finger_tip_joint" joint2="robotiq_85_left_knuckle_joint"/>
    <joint joint1="robotiq_85_right_finger_tip_joint" joint2="robotiq_85_left_knuckle_joint"/>
  </equality>
</mujoco>
