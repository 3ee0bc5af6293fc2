# `twinloop train cable_reach` adds the policy.
format: 2
name: cable_reach
goal: Hold the rope partway along, and bring its free tip to within 25 mm of a target.
aliases: [reach with the rope]
task: cable_reach
tuned_on: {seeds: ["0:100130"]}

parameters:
  target_x_m: {description: "The tip's target, in the cell's frame.", range: [-2.0, 2.0]}
  target_y_m: {description: The same., range: [-2.0, 2.0]}
  target_z_m: {description: The same., range: [-2.0, 2.0]}
  hold_m: {description: How far from its tip the rope is held., default: 0.12, range: [0.1, 0.14]}

requires:
  robot: {min_joints: 6}
  gripper: {min_opening_m: 0.035}
  controller: {modes: [lead, step]}
  sensors: [camera]
  runtime: {components: [twin, perception], memory_mb: 600}
limits:
  rope: {length_m: [0.32, 10.0]}  # The held end must be the shorter.

procedure:
  - step: release
  - step: look
  - step: pick_up_rope
    with: {x_m: $target_x_m, y_m: $target_y_m, z_m: $target_z_m, from_tip_m: $hold_m}
  - step: reach_by_policy
    with: {x_m: $target_x_m, y_m: $target_y_m, z_m: $target_z_m, policy: learned}

# 5 mm less than the goal allows, for the camera's error.
verifier:
  check: tip_at
  with: {x_m: $target_x_m, y_m: $target_y_m, z_m: $target_z_m, within_m: 0.02}

recoveries:
  - faults: [grasp_slipped, grasp_missed, object_moved, snagged, rope_not_seen, not_verified]
    attempts: 3
    do: [{step: release}]
  - faults: [sensor_stale]
    attempts: 2
    do: [{step: wait_for_sensors}, {step: release}]
retry_budget: 4
timeout_s: 180
