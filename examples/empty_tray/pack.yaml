format: 3
name: empty_tray
goal: Take every part out of the tray, and lay it in the tote.

scene:
  tray:
    mesh: tray.stl
    unit: mm
    color: "#35608F"
    fixed: true
    start: {x_m: [0.52, 0.58], y_m: [-0.20, -0.14], yaw_rad: [-0.4, 0.4]}
    told_within: {position_m: 0.002, angle_rad: 0.02}
  tote:
    mesh: tote.stl
    unit: mm
    color: "#4A4F57"
    fixed: true
    start: {x_m: [0.52, 0.56], y_m: [0.20, 0.24], yaw_rad: [-0.2, 0.2]}
    told_within: {position_m: 0.002, angle_rad: 0.02}
  # Each is dropped into the tray, and lies as it falls.
  bracket_1: {mesh: bracket.stl, unit: mm, mass_kg: [0.04, 0.1], start: {inside: tray}}
  tee: {mesh: tee.stl, unit: mm, mass_kg: [0.04, 0.1], start: {inside: tray}}
  nut: {mesh: nut.stl, unit: mm, mass_kg: [0.03, 0.06], start: {inside: tray}}
  bracket_2: {mesh: bracket.stl, unit: mm, mass_kg: [0.04, 0.1], start: {inside: tray}}
  plug: {mesh: plug.stl, unit: mm, mass_kg: [0.04, 0.1], start: {inside: tray}}

success:
  - {check: emptied, with: {container: tray, into: tote}}

procedure:
  - until: {check: emptied, with: {container: tray, into: tote}}
    do:
      - {step: pick, with: {out_of: tray}}
      - {step: place, with: {into: tote}}
      - step: go_home

verifier: {check: emptied, with: {container: tray, into: tote}}
recoveries:
  - faults: [grasp_missed, grasp_slipped, snagged, object_moved, object_not_seen, not_verified, would_collide, unreachable, unexpected_contact]
    attempts: 8
    do: [{step: release}, {step: go_home}]
retry_budget: 8
timeout_s: 400
