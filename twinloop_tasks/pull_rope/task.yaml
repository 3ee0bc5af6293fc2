# What the scenes of pull_rope are drawn from. Materials are the profile's.
# A pack changes any of these under `task_ranges`.
table_friction: [0.9, 1.3]  # A rubber mat. On a slicker table too many ropes spring straight.
told_within_m: 0.002
told_within_deg: 1
tip_ahead_m: [0.08, 0.16]
tip_aside_m: 0.08
tip_turn_deg: 60
pull_turn_deg: 20
tension_n: [1.0, 4.0]
distance_m: [0.1, 0.3]
