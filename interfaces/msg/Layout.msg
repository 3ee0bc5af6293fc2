# What stands on the table besides the eyelet. It replaces the profile's places.
std_msgs/Header header
geometry_msgs/Pose[] clips       # In the order of routing: on the table, x along the rope, z up.
geometry_msgs/Point[<=1] anchor  # Where the rope's far end is tied.
