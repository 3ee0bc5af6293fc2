format: 3
name: insert_peg
goal: Put the 10 mm peg into its 10.2 mm hole, to the bottom, and let go.
aliases: [insert the peg, peg in hole]
tuned_on: {seeds: ["0:100000"]}

scene:
  peg:
    mesh: peg.stl
    unit: mm
    color: "#C9A227"
    mass_kg: 0.028
    friction: [0.3, 0.5]
    start: {x_m: [0.42, 0.55], y_m: [-0.22, -0.12]}
  block:
    mesh: block.stl
    unit: mm
    fixed: true
    friction: [0.3, 0.5]
    start: {x_m: [0.42, 0.55], y_m: [-0.02, 0.08], yaw_rad: [-0.5, 0.5]}
    told_within: {position_m: 0.002, angle_rad: 0.0175}
    frames:
      bottom: {position_m: [0, 0, 0.006]}

success:
  - {check: at, with: {entity: peg, frame: block/bottom, within_m: 0.001}}
  - {check: released, with: {entity: peg}}

# After a recovery the procedure starts again, with the peg still held if it was drawn out.
procedure:
  - unless: {check: holding, with: {entity: peg}}
    do:
      - {step: look_closely, with: {entity: block, views: 1, optional: true}}
      - {step: find, with: {entity: peg}}
      - {step: pick, with: {entity: peg}}
  - {step: insert_part, with: {entity: peg, frame: block/bottom, max_force_n: 15}}

verifier: {check: at, with: {entity: peg, frame: block/bottom, within_m: 0.001}}
recoveries:
  - {faults: [hole_not_found, jammed, force_limit], attempts: 2, do: [{step: wait, with: {for_s: 0}}]}
  - {faults: [grasp_missed, grasp_slipped, object_moved, object_not_seen], attempts: 2, do: [{step: release}]}
  - {faults: [sensor_stale], attempts: 2, do: [{step: wait_for_sensors}]}
retry_budget: 4
timeout_s: 120
