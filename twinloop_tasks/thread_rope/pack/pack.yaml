format: 2
name: thread_rope
goal: Pass one end of the rope through the eyelet, and leave at least 80 mm on each side.
aliases: [thread the rope, thread the eyelet]
task: thread_rope
tuned_on: {seeds: ["0:100130", "200000:200330"]}

parameters:
  grasp_from_tip_m:
    description: How far from its tip the rope is first gripped.
    default: 0.07
    range: [0.055, 0.1]
  pull_m:
    description: How far beyond the eyelet the fingers draw the rope.
    default: 0.12
    range: [0.1, 0.2]

requires:
  robot: {min_joints: 6}
  gripper: {min_opening_m: 0.035}
  controller: {modes: [lead, step]}
  sensors: [camera]
  fixtures: [eyelet]
  runtime: {components: [twin, perception], memory_mb: 600}
limits:
  rope: {length_m: [0.2, 10.0]}  # It needs 80 mm on each side, and some to hold.

# After a recovery the procedure starts again, and `unless` skips what is already done.
procedure:
  - step: release
  - step: look
  - unless: {check: threaded, with: {through_m: 0.024, behind_m: 0.02}}
    do:
      - {step: grasp, with: {from_tip_m: $grasp_from_tip_m}}
      - step: align_tip
      - step: insert
      - step: release
      - {step: look, with: {from_home: false}}
  - unless: {check: threaded, with: {through_m: 0.1, behind_m: 0.02}}
    do:
      - step: regrasp
      - {step: pull_through, with: {distance_m: $pull_m}}
      - step: release
      - {step: look, with: {from_home: false}}
      # Only if the hand hides too much from there.
      - unless: {check: threaded, with: {through_m: 0.1, behind_m: 0.1}}
        do: [{step: look}]

# 10 mm more than the goal asks, for the camera's error.
verifier: {check: threaded, with: {through_m: 0.09, behind_m: 0.09, for_s: 0.25}}

recoveries:
  - faults: [grasp_slipped, grasp_missed, object_moved]
    attempts: 4
    do: [{step: release}]
  - faults: [tip_not_aligned, bore_missed, snagged, would_collide, would_overload, unreachable, not_verified]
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
