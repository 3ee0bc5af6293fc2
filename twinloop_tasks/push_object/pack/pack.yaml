format: 2
name: push_object
goal: Push one cube against another, so that the second stops within 20 mm of a target.
aliases: [push the object, push the cube, push the cubes]
task: push_object
tuned_on: {seeds: ["0:100000"]}

parameters:
  target_x_m:
    description: Where the struck cube's middle is to stop, in the cell's frame.
    range: [-5, 5]
  target_y_m:
    description: Where the struck cube's middle is to stop, in the cell's frame.
    range: [-5, 5]

requires:
  robot: {min_joints: 6}
  gripper: {min_opening_m: 0.04}
  sensors: [camera, [touch, gel, wrist]]
  fixtures: [items]
  runtime: {components: [twin, perception], memory_mb: 600}
limits: {max_load_n: 38}

preconditions:
  - {check: place_is_free, with: {x_m: $target_x_m, y_m: $target_y_m, room_m: 0.05}}
  - {check: cubes_in_line, with: {x_m: $target_x_m, y_m: $target_y_m}}

# After a recovery the procedure starts again, from where the cubes are then seen.
procedure:
  - step: go_home
  # A little tighter than the verifier, whose look has noise of its own.
  - unless: {check: cube_pushed, with: {x_m: $target_x_m, y_m: $target_y_m, within_m: 0.0195}}
    do:
      - {step: line_up_cubes, with: {x_m: $target_x_m, y_m: $target_y_m}}
      - {step: push_cubes, with: {x_m: $target_x_m, y_m: $target_y_m}}

verifier:
  check: cube_pushed
  with: {x_m: $target_x_m, y_m: $target_y_m, within_m: 0.02, for_s: 0.25}

recoveries:
  - faults: [not_verified]  # It is short: push again.
    attempts: 3
    do: [{step: leave_cubes}]
  - faults: [would_miss, would_collide, object_moved, snagged, unexpected_contact, grasp_missed]
    attempts: 3
    do: [{step: leave_cubes}]
  - faults: [sensor_stale]
    attempts: 2
    do: [{step: wait_for_sensors, with: {for_s: 10}}, {step: leave_cubes}]
  - faults: [object_not_seen, fixture_not_seen]
    attempts: 2
    do: [{step: leave_cubes}, {step: uncover_cube, with: {x_m: $target_x_m, y_m: $target_y_m}}]
retry_budget: 5
timeout_s: 300
