# For the trial judge only. A result is worthless if anything else has read this.
std_msgs/Header header
uint32 seed
float64 scene_s
EntityState[] entities
geometry_msgs/Pose tool
geometry_msgs/Pose table  # A frame on its surface, whose z is its normal.
string plant  # ideal, workshop, or the name of the profile that it is built from.
float64 peak_contact_n
geometry_msgs/Point[] rope_points
bool robot_touches_rope
float64 peak_tension_n
float64 anchor_pull_n
bool physics_healthy
float64[] qpos
bool fault_begun  # The injected fault has begun to act.
