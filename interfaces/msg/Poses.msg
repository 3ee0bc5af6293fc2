# Where entities are, in the cell's frame. Those that it does not name stay as they were.
std_msgs/Header header
string[<=256] names
geometry_msgs/Pose[<=256] poses  # One for each name.
string[<=256] put_away           # Entities that are gone, or whose poses are no longer known.
