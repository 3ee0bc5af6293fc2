# For the trial judge only. A result is worthless if anything else has read this.
std_msgs/Header header
uint32 seed
float64 scene_s
geometry_msgs/Point[] rope_points
float64[3] eyelet_center_m
float64[3] eyelet_axis
float64 eyelet_radius_m
bool robot_touches_rope
float64 peak_tension_n
bool physics_healthy
float64[] qpos
