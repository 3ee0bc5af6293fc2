format: 3
name: lift_scripted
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

procedure:
  - {step: pick, with: {entity: block}}
  - {step: move_to, with: {position_m: [0.5, -0.1, 0.18]}}

verifier: {check: at, with: {entity: block, position_m: [0.5, -0.1, 0.18], within_m: 0.06}}
timeout_s: 60
