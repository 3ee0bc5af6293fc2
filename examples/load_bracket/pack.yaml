format: 3
name: load_bracket
goal: Put the bracket into its nest.

scene:
  bracket:
    mesh: bracket.stl          # or box_m: [x, y, z], about its centre
    unit: mm                   # needed with a mesh whose format has none
    color: "#8A8F98"
    mass_kg: [0.05, 0.12]      # a number, or a range from which each seed draws a hidden value
    start: {x_m: [0.40, 0.55], y_m: [-0.25, -0.10], yaw_rad: [-3.14, 3.14]}
  nest:
    mesh: nest.stl
    unit: mm
    fixed: true
    start: {x_m: [0.45, 0.55], y_m: [0.10, 0.20], yaw_rad: [-0.5, 0.5]}
    told_within: {position_m: 0.001, angle_rad: 0.01}
    frames:
      seat: {position_m: [0, 0, 0.004]}   # and rpy_rad; in the nest's frame

success:                       # for the judge, from the plant's truth; or shown to the operator
  - {check: at, with: {entity: bracket, frame: nest/seat, within_m: 0.005, within_rad: 0.1}}
  - {check: released, with: {entity: bracket}}

procedure:
  - {step: find, with: {entity: bracket}}
  - {step: pick, with: {entity: bracket}}
  - {step: place, with: {entity: bracket, frame: nest/seat}}
  - step: go_home

verifier: {check: at, with: {entity: bracket, frame: nest/seat, within_m: 0.005, within_rad: 0.1}}
recoveries:
  - {faults: [grasp_missed, grasp_slipped, object_moved, object_not_seen, not_verified], attempts: 3, do: [{step: release}]}
retry_budget: 3
timeout_s: 120
