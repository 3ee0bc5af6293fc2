<!--
  A Franka FR3 with the Franka Hand, made of primitives. The world frame is fr3_link0.
  Link frames, masses, centres of mass and finger sizes: Franka Robotics' franka_description.
  Products of inertia are left out. Limits and servos are added from the profile.
-->
<mujoco model="fr3_hand">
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
    <!-- The hand meets everything but itself; the pads also meet each other. -->
    <default class="finger">
      <joint type="slide" axis="1 0 0" armature="0.1"/>
      <geom type="box" material="black" contype="2" conaffinity="1"/>
      <!-- A pad's x is its face's normal, y runs across it and z towards the fingertip. -->
      <default class="pad">
        <geom size="0.00758 0.00875 0.00925" pos="0.00758 0 0.04525" material="rubber"
              contype="6" conaffinity="5" priority="2" solref="0.004 1" solimp="0.99 0.999 0.001"/>
      </default>
    </default>
  </default>

  <worldbody>
    <body name="base" childclass="arm">
      <inertial mass="2.3966" pos="-0.0172 0.0004 0.0745" diaginertia="0.009 0.0115 0.0085"/>
      <geom type="cylinder" size="0.07" fromto="0 0 0.001 0 0 0.14"/>
      <geom type="box" size="0.06 0.07 0.04" pos="-0.09 0 0.041"/>
      <body name="link1" pos="0 0 0.333">
        <joint name="fr3_joint1"/>
        <inertial mass="2.9275" pos="0 -0.01813 -0.0386" diaginertia="0.023927 0.022482 0.00635"/>
        <geom size="0.06" fromto="0 0 -0.15 0 0 -0.05"/>
        <body name="link2" euler="-1.570796327 0 0">
          <joint name="fr3_joint2"/>
          <inertial mass="2.9355" pos="0.00318 -0.07432 0.00881" diaginertia="0.041939 0.025145 0.061702"/>
          <geom size="0.06" fromto="0 0 -0.06 0 0 0.06" material="black"/>
          <geom size="0.06" fromto="0 -0.04 0 0 -0.14 0"/>
          <body name="link3" pos="0 -0.316 0" euler="1.570796327 0 0">
            <joint name="fr3_joint3"/>
            <inertial mass="2.2449" pos="0.0407 -0.00482 -0.02897" diaginertia="0.024101 0.019741 0.019044"/>
            <geom size="0.06" fromto="0 0 -0.15 0 0 -0.07"/>
            <geom size="0.055" fromto="0 0 -0.07 0.0825 0 0"/>
            <body name="link4" pos="0.0825 0 0" euler="1.570796327 0 0">
              <joint name="fr3_joint4"/>
              <inertial mass="2.6156" pos="-0.04591 0.06305 -0.00852" diaginertia="0.03453 0.028882 0.041255"/>
              <geom size="0.06" fromto="0 0 -0.06 0 0 0.06" material="black"/>
              <geom size="0.055" fromto="0 0 0 -0.0825 0.08 0"/>
              <body name="link5" pos="-0.0825 0.384 0" euler="-1.570796327 0 0">
                <joint name="fr3_joint5"/>
                <inertial mass="2.3271" pos="-0.0016 0.02925 -0.0973" diaginertia="0.05161 0.047877 0.016424"/>
                <geom size="0.06" fromto="0 0 -0.28 0 0 -0.21"/>
                <geom size="0.025" fromto="0 0.05 -0.2 0 0.08 -0.06"/>
                <geom size="0.045" fromto="0 0.05 0 0 0.08 0"/>
                <body name="link6" euler="1.570796327 0 0">
                  <joint name="fr3_joint6"/>
                  <inertial mass="1.817" pos="0.05971 -0.04103 -0.01017" diaginertia="0.005412 0.014058 0.016081"/>
                  <geom size="0.05" fromto="0 0 -0.03 0 0 0.01" material="black"/>
                  <geom size="0.044" fromto="0 0 0 0.088 0 0"/>
                  <geom size="0.044" fromto="0.088 0.035 0 0.088 -0.02 0"/>
                  <body name="link7" pos="0.088 0 0" euler="1.570796327 0 0">
                    <joint name="fr3_joint7"/>
                    <inertial mass="0.6271" pos="0.00452 0.00863 -0.01616" diaginertia="2.109e-4 1.772e-4 5.99e-5"/>
                    <geom type="cylinder" size="0.044" fromto="0 0 0.052 0 0 0.107"/>
                    <geom size="0.025" fromto="0.028 0.028 0.08 0.046 0.046 0.08"/>
                    <!-- The vendor's hand frame turned a quarter turn, so that the fingers travel along x. -->
                    <body name="gripper" pos="0 0 0.107" euler="0 0 0.785398163">
                      <inertial mass="0.6544" pos="0.01191 0.00004 0.02073" diaginertia="0.0003 0.00186 0.00174"/>
                      <site name="flange"/>
                      <!-- Between the ends of the pads, 9.5 mm beyond the vendor's fr3_hand_tcp. -->
                      <site name="tcp" pos="0 0 0.1129"/>
                      <geom class="finger" size="0.104 0.0316 0.0125" pos="0 0 0.0125" material="metal"/>
                      <geom class="finger" size="0.102 0.0256 0.0105" pos="0 0 0.0355" material="metal"/>
                      <geom class="finger" size="0.102 0.02 0.01" pos="0 0 0.056" material="metal"/>
                      <body name="left_finger" pos="0 0 0.0584">
                        <joint name="fr3_finger_joint1" class="finger"/>
                        <inertial mass="0.0291" pos="0.01529 0 0.02197" diaginertia="8.53e-6 8.49e-6 1.77e-6"/>
                        <geom class="finger" size="0.0075 0.011 0.01" pos="0.0185 0 0.011"/>
                        <geom class="finger" size="0.0044 0.011 0.0019" pos="0.0068 0 0.0022"/>
                        <geom class="finger" size="0.0035 0.00875 0.01175" pos="0.0159 0 0.02835" euler="0 -0.5236 0"/>
                        <geom name="left_pad" class="pad" euler="0 0 3.141592654"/>
                      </body>
                      <body name="right_finger" pos="0 0 0.0584" euler="0 0 3.141592654">
                        <joint name="fr3_finger_joint2" class="finger"/>
                        <inertial mass="0.0291" pos="0.01529 0 0.02197" diaginertia="8.53e-6 8.49e-6 1.77e-6"/>
                        <geom class="finger" size="0.0075 0.011 0.01" pos="0.0185 0 0.011"/>
                        <geom class="finger" size="0.0044 0.011 0.0019" pos="0.0068 0 0.0022"/>
                        <geom class="finger" size="0.0035 0.00875 0.01175" pos="0.0159 0 0.02835" euler="0 -0.5236 0"/>
                        <geom name="right_pad" class="pad" euler="0 0 3.141592654"/>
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
    <exclude body1="base" body2="link1"/>
  </contact>

  <!-- One motor drives both fingers. -->
  <equality>
    <joint joint1="fr3_finger_joint2" joint2="fr3_finger_joint1"/>
  </equality>
</mujoco>
