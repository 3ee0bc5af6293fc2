<!--
  A seven-joint Kinova Gen3 without the vision module, and a Robotiq 2F-85, made of primitives.
  The world frame is base_link. Link frames, masses and centres of mass: Kinova's kortex_description.
  Finger pivots, masses and outer sizes: PickNik's robotiq_description (2F-85).
  Products of inertia are left out. Limits and servos are added from the profile.
-->
<mujoco model="gen3_2f85">
  <compiler angle="radian" eulerseq="XYZ"/>

  <asset>
    <material name="metal" rgba="0.9 0.9 0.91 1"/>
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
    <body name="base" childclass="arm">
      <inertial mass="1.697" pos="-0.00065 -0.00017 0.08449" diaginertia="0.004622 0.004495 0.002079"/>
      <geom type="cylinder" size="0.046" fromto="0 0 0.001 0 0 0.156"/>
      <body name="shoulder" pos="0 0 0.15643" euler="3.141592654 0 0">
        <joint name="joint_1"/>
        <inertial mass="1.3773" pos="-0.00002 -0.01036 -0.07336" diaginertia="0.00457 0.004831 0.001409"/>
        <geom size="0.046" fromto="0 0 -0.02 0 -0.015 -0.128"/>
        <body name="half_arm_1" pos="0 0.005375 -0.12838" euler="1.570796327 0 0">
          <joint name="joint_2"/>
          <inertial mass="1.1636" pos="-0.00004 -0.09958 -0.01328" diaginertia="0.011088 0.001072 0.011255"/>
          <geom type="cylinder" size="0.047" fromto="0 0 -0.06 0 0 0.06" material="black"/>
          <geom size="0.044" fromto="0 0 -0.02 0 -0.19 -0.006"/>
          <body name="half_arm_2" pos="0 -0.21038 -0.006375" euler="-1.570796327 0 0">
            <joint name="joint_3"/>
            <inertial mass="1.1636" pos="-0.00004 -0.00664 -0.11789" diaginertia="0.010932 0.011127 0.001043"/>
            <geom size="0.044" fromto="0 0 -0.02 0 -0.015 -0.21"/>
            <body name="forearm" pos="0 0.006375 -0.21038" euler="1.570796327 0 0">
              <joint name="joint_4"/>
              <inertial mass="0.9302" pos="-0.00002 -0.07548 -0.01501" diaginertia="0.008147 0.000631 0.008316"/>
              <geom type="cylinder" size="0.047" fromto="0 0 -0.06 0 0 0.06" material="black"/>
              <geom size="0.037" fromto="0 0 -0.025 0 -0.19 -0.006"/>
              <body name="wrist_1" pos="0 -0.20843 -0.006375" euler="-1.570796327 0 0">
                <joint name="joint_5"/>
                <inertial mass="0.6781" pos="0 -0.00943 -0.06388" diaginertia="0.001596 0.001607 0.000399"/>
                <geom size="0.035" fromto="0 0 -0.02 0 -0.015 -0.106"/>
                <body name="wrist_2" pos="0 0.00017505 -0.10593" euler="1.570796327 0 0">
                  <joint name="joint_6"/>
                  <inertial mass="0.6781" pos="0 -0.04548 -0.00965" diaginertia="0.001641 0.00041 0.001641"/>
                  <geom type="cylinder" size="0.036" fromto="0 0 -0.055 0 0 0.055" material="black"/>
                  <geom size="0.035" fromto="0 0 -0.015 0 -0.09 0"/>
                  <body name="bracelet" pos="0 -0.10593 -0.00017505" euler="-1.570796327 0 0">
                    <joint name="joint_7"/>
                    <inertial mass="0.364" pos="-0.00009 0.00013 -0.02291" diaginertia="0.000214 0.000223 0.00024"/>
                    <geom type="cylinder" size="0.0375" fromto="0 0 0 0 0 -0.0615"/>
                    <!-- The gripper bolts straight to the arm, with no coupling. -->
                    <body name="gripper" pos="0 0 -0.061525" euler="3.141592654 0 0">
                      <site name="flange"/>
                      <!-- Between the ends of the pads when they are closed. -->
                      <site name="tcp" pos="0 0 0.16284"/>
                      <geom class="linkage" type="cylinder" size="0.0375 0.0245" pos="0 0 0.0245" mass="0.5132"/>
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
