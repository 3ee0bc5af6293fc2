# The simplest job: no scene and no camera. Positions are the tool's, in the cell's frame.
format: 3
name: waypoints
goal: Pause over one station, close the fingers, and park over another.

success:  # The judge checks this against the plant's truth. On a real cell, an operator does.
  - {check: at, with: {entity: tool, position_m: [0.45, 0.15, 0.2], within_m: 0.002}}

procedure:
  - {step: move_to, with: {position_m: [0.5, -0.1, 0.2]}}
  - {step: move_to, with: {position_m: [0.5, -0.1, 0.12], speed: 0.3}}
  - {step: grip, with: {gap_m: 0.02}}
  - {step: wait, with: {for_s: 0.2}}
  - {step: move_to, with: {position_m: [0.45, 0.15, 0.2]}}

# The skill's own check, from its sensors.
verifier: {check: at, with: {entity: tool, position_m: [0.45, 0.15, 0.2], within_m: 0.002}}
timeout_s: 30
