string name
geometry_msgs/Pose pose
bool fixed
string kind
float64[3] size_m
string[] touching    # table, robot, rope and entities.
bool pinched         # Both pads press on it, and nothing else of the robot touches it.
float64 clearance_m  # From the robot.
bool handled         # The robot has touched it, at any time since the scene was staged.
