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
float64[3] tool_position_m
float64 anchor_pull_n
geometry_msgs/Pose[] clips
Item[<=1] item
bool item_on_table
bool item_pinched         # Both pads press on it, and nothing else of the robot touches it.
float64 item_clearance_m  # From the robot.
Item[<=1] struck          # A second item, which only the first may move.
bool struck_on_table
float64 struck_clearance_m
bool robot_touched_struck  # At any time since the scene was staged.
bool fault_struck  # The injected fault has begun to act.
