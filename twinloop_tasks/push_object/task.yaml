# What the scenes of push_object are drawn from. Materials are the profile's.
# A pack changes any of these under `task_ranges`.
table_friction: [0.9, 1.3]  # A rubber mat.
told_within_m: 0.002
told_within_deg: 1
middle_m: [-0.15, 0, 0]
area_m: [0.6, 0.3, 0]
gap_m: [0.02, 0.06]
cube_turn_deg: 15
push_m: [0.05, 0.2]
bearing_deg: 10
cube_friction: [0.3, 0.8]
