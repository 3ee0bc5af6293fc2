format: 2
name: place_object
goal: Pick up the box or cup, and leave it standing within 10 mm of a target on the table.
aliases: [place the object, pick and place, move the object]
task: place_object
tuned_on: {seeds: ["0:100130", "200000:200330"]}

parameters:
  target_x_m:
    description: Where the object's middle is to stand, in the cell's frame.
    range: [-5, 5]
  target_y_m:
    description: Where the object's middle is to stand, in the cell's frame.
    range: [-5, 5]
  object:
    type: choice
    description: What to pick up. The camera must see exactly one that fits.
    choices: [any, box, cup]
    default: any

requires:
  robot: {min_joints: 6}
  gripper: {min_opening_m: 0.075}
  sensors: [camera, [touch, gel, wrist]]
  fixtures: [items]
  runtime: {components: [twin, perception], memory_mb: 600}
limits: {max_load_n: 38}

preconditions:
  - {check: place_is_free, with: {x_m: $target_x_m, y_m: $target_y_m, room_m: 0.07}}

procedures:
  place:
    do:
      # A little tighter than the verifier, whose look has noise of its own.
      - unless:
          check: item_placed
          with: {x_m: $target_x_m, y_m: $target_y_m, within_m: 0.0094, object: $object}
        do:
          - unless: {check: holding_item}
            do: [{step: find_item, with: {object: $object}}, {step: grasp_item}]
          - {step: carry_item, with: {x_m: $target_x_m, y_m: $target_y_m}}
          - step: set_down_item
          - step: release_item

# After a recovery the procedure starts again, and what is still held is carried on.
procedure:
  - unless: {check: holding_item}
    do: [{step: release_item}, {step: go_home}]
  - call: place
  - call: place  # Only if the camera cannot vouch for the first.

verifier:
  check: item_placed
  with: {x_m: $target_x_m, y_m: $target_y_m, within_m: 0.01, object: $object, for_s: 0.25}

recoveries:
  - faults: [grasp_slipped, grasp_missed, object_moved]
    attempts: 3
    do: [{step: release_item}]
  - faults: [sensor_stale]
    attempts: 2
    do: [{step: wait_for_sensors, with: {for_s: 10}}]
  - faults: [object_not_seen, fixture_not_seen, not_verified]
    attempts: 2
    do: [{step: release_item}]
retry_budget: 5
timeout_s: 300
