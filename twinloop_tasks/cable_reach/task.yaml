# What the scenes of cable_reach are drawn from. Materials are the profile's.
# A pack changes any of these under `task_ranges`.
table_friction: [0.9, 1.3]  # A rubber mat. On a slicker table too many ropes spring straight.
told_within_m: 0.002
told_within_deg: 1
tip_ahead_m: [0.08, 0.16]
tip_aside_m: 0.08
tip_turn_deg: 60
pull_turn_deg: 20
target_aside_m: [0.05, 0.15]
target_above_m: [0.05, 0.15]
