format: 2
name: pull_rope
goal: Pull an anchored rope to a tension and keep hold of it, or draw a free one a distance.
aliases: [pull the rope, tension the rope]
task: pull_rope
tuned_on: {seeds: ["0:100130", "200000:200330"]}

parameters:
  mode:
    type: choice
    description: "`tension` for a rope that is tied to the anchor, `distance` for a free one."
    default: tension
    choices: [tension, distance]
  tension_n: {description: The pull on the anchor., default: 2.0, range: [1.0, 4.0]}
  distance_m: {description: How far the free rope's tip is drawn., default: 0.2, range: [0.1, 0.3]}
  heading_rad:
    description: Which way it is drawn, about z from the cell's x. The end that leads is gripped.
    default: 1.5708
    range: [-3.1416, 3.1416]

requires:
  robot: {min_joints: 6}
  gripper: {min_opening_m: 0.035}
  controller: {modes: [lead, step]}
  sensors: [camera, [touch, gel, wrist]]
  fixtures: [anchor]
  runtime: {components: [twin, perception], memory_mb: 600}
limits:  # The ropes that it has been tried on.
  rope: {length_m: [0.4, 0.6], diameter_m: [0.005, 0.008], modulus_pa: [1.0e+6, 20.0e+6]}
preconditions: [{check: ready_to_pull, with: {mode: $mode}}]
throughout: [{check: rope_in_work_area}]

procedure:
  - step: release
  - step: look
  - when: {mode: tension}
    do:
      - step: grasp_free_end
      - {step: tension, with: {tension_n: $tension_n}}
  - when: {mode: distance}
    do:
      - {step: grasp_leading_end, with: {heading_rad: $heading_rad}}
      - {step: draw, with: {distance_m: $distance_m, heading_rad: $heading_rad}}
      - step: release
      - step: look

verifier:
  check: pulled
  with: {mode: $mode, tension_n: $tension_n, distance_m: $distance_m, heading_rad: $heading_rad}

recoveries:
  - faults: [grasp_slipped, grasp_missed, object_moved]
    attempts: 4
    do: [{step: release}]
  - faults: [snagged, would_collide, would_overload, unreachable, not_verified]
    attempts: 4
    do: [{step: release}]
  - faults: [rope_not_seen, tip_hidden]
    attempts: 2
    do: [{step: release}]
  - faults: [sensor_stale]
    attempts: 2
    do: [{step: wait_for_sensors}, {step: release}]
retry_budget: 6
timeout_s: 300
