format: 2
name: probe_rope
goal: Hang and shake a free rope, or pull a tied one until it slips, to calibrate the twin.
aliases: [probe the rope, measure the rope]
task: probe_rope
tuned_on: {seeds: ["0:100130", "200000:200330"]}

parameters:
  mode:
    type: choice
    description: "`shape` for a free rope's stiffness and damping, `slip` for a tied one's friction."
    default: shape
    choices: [shape, slip]

requires:
  robot: {min_joints: 6}
  gripper: {min_opening_m: 0.035}
  controller: {modes: [lead, step]}
  sensors: [camera, [touch, gel, wrist]]
  runtime: {components: [twin, perception], memory_mb: 600}
limits:  # The ropes that it has been tried on.
  rope: {length_m: [0.4, 0.6], diameter_m: [0.005, 0.008], modulus_pa: [1.0e+6, 20.0e+6]}
preconditions: [{check: ready_to_probe, with: {mode: $mode}}]
throughout: [{check: rope_in_work_area}]

procedure:
  - step: release
  - step: look
  - when: {mode: shape}
    do:
      - step: grasp_middle
      - step: hang_and_shake
  - when: {mode: slip}
    do:
      - step: grasp_free_end
      - {step: tension, with: {tension_n: 3.5, within_n: 0.4}}
      - step: ease_to_slip
  - step: release
  - step: look

verifier: {check: probed}

recoveries:
  - faults: [grasp_slipped, grasp_missed, object_moved]
    attempts: 3
    do: [{step: release}]
  - faults: [snagged, would_collide, would_overload, unreachable, rope_not_seen]
    attempts: 2
    do: [{step: release}]
  - faults: [sensor_stale]
    attempts: 2
    do: [{step: wait_for_sensors}, {step: release}]
retry_budget: 4
timeout_s: 300
