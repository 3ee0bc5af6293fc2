format: 2
name: route_rope
goal: Lay the rope into three open clips in turn.
aliases: [route the rope, clip the rope]
task: route_rope
tuned_on: {seeds: ["0:100130", "200000:200330"]}

requires:
  robot: {min_joints: 6}
  gripper: {min_opening_m: 0.035}
  controller: {modes: [lead, step]}
  sensors: [camera]
  fixtures: [clips]
  runtime: {components: [twin, perception], memory_mb: 600}
limits:  # The ropes that it has been tried on.
  rope: {length_m: [0.4, 0.6], diameter_m: [0.005, 0.008], modulus_pa: [1.0e+6, 20.0e+6]}
throughout: [{check: rope_in_work_area}]
preconditions: [{check: clips_placed, with: {count: 3}}]

procedures:
  seat:
    takes: [clip]
    do:
      - unless: {check: in_clip, with: {clip: $clip}}
        do:
          - {step: grasp_for_clip, with: {clip: $clip}}
          - {step: lay_in_clip, with: {clip: $clip}}

procedure:
  - step: release
  - step: look
  - {call: seat, with: {clip: 1}}
  - {call: seat, with: {clip: 2}}
  - {call: seat, with: {clip: 3}}
  - step: release
  - step: look

verifier: {check: routed}

recoveries:
  - faults: [grasp_slipped, grasp_missed, object_moved]
    attempts: 4
    do: [{step: release}]
  - faults: [clip_missed, snagged, would_collide, would_overload, unreachable, not_verified]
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
