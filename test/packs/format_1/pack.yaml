format: 1
name: thread_rope
goal: Pass one end of the rope through the eyelet, and leave at least 80 mm on each side.

parameters:
  grasp_from_tip_m:
    description: How far from its tip the rope is first gripped.
    default: 0.07
    range: [0.055, 0.1]
  pull_m:
    description: How far beyond the eyelet the fingers draw the rope.
    default: 0.12
    range: [0.1, 0.2]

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
      - step: look

# 10 mm more than the goal asks, for the camera's error.
verifier: {check: threaded, with: {through_m: 0.09, behind_m: 0.09, for_s: 0.25}}

recoveries:
  - faults: [grasp_slipped, grasp_missed]
    attempts: 3
    do: [{step: release}]
  - faults: [tip_not_aligned, bore_missed, snagged, would_collide, not_verified]
    attempts: 2
    do: [{step: release}]
  - faults: [rope_not_seen]
    attempts: 1
    do: [{step: release}]
retry_budget: 4
timeout_s: 300
