format: 3
name: inspection_round
goal: Pause over each post, in the direction that is asked for.
task: inspection_round  # From the package beside this folder, which must be installed.

scene:
  post_a:
    cylinder: {diameter_m: 0.02, height_m: 0.06}
    fixed: true
    start: {x_m: [0.42, 0.52], y_m: [-0.22, -0.18]}
    told_within: {position_m: 0.001, angle_rad: 0.01}
  post_b:
    cylinder: {diameter_m: 0.02, height_m: 0.06}
    fixed: true
    start: {x_m: [0.42, 0.52], y_m: [-0.12, -0.08]}
    told_within: {position_m: 0.001, angle_rad: 0.01}
  post_c:
    cylinder: {diameter_m: 0.02, height_m: 0.06}
    fixed: true
    start: {x_m: [0.42, 0.52], y_m: [-0.02, 0.02]}
    told_within: {position_m: 0.001, angle_rad: 0.01}

parameters:
  direction:  # It has no default, so each trial's task draws it.
    type: choice
    choices: [forwards, backwards]
    description: Whether to begin with post_a or with post_c.

procedure:
  - {step: inspect_posts, with: {posts: [post_a, post_b, post_c], direction: $direction}}
verifier: {check: round_complete, with: {posts: 3}}
timeout_s: 30
