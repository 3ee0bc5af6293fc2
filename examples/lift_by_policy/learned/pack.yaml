format: 3
name: lift_learned
goal: Lift the red block.

scene:
  block:
    box_m: [0.04, 0.04, 0.05]
    color: "#D03020"
    mass_kg: [0.04, 0.08]
    # About a quarter turn, so that `pick` always grips it the same way.
    start: {x_m: [0.44, 0.56], y_m: [-0.16, -0.04], yaw_rad: [1.42, 1.72]}

success:
  - {check: at, with: {entity: block, position_m: [0.5, -0.1, 0.18], within_m: 0.06}}

policies:
  act:
    protocol: openpi
    rate_hz: 10
    replan_s: 0.8
    prompt: lift the red block
    observation:
      - {name: joints, unit: rad, key: observation.state}
      - {name: gripper_closed, unit: "1", key: observation.state}
      - {name: image, camera: main, size_px: [128, 96], key: observation.images.main}
    action:
      - {name: joints, unit: rad}
      - {name: gripper_closed, unit: "1"}
tuned_on: {seeds: ["2000:2070"]}

procedure:
  - {step: run_policy, with: {policy: act, for_s: 10}}

verifier: {check: at, with: {entity: block, position_m: [0.5, -0.1, 0.18], within_m: 0.06}}
timeout_s: 60
