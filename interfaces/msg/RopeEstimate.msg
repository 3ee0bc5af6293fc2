std_msgs/Header header        # The image was taken no earlier than this stamp.
geometry_msgs/Point[] points  # The ordered centreline; empty when no rope is seen.
bool[] visible                # False where a point only bridges a hidden stretch.
float64 diameter_m
bool registered  # The camera's pose has been corrected against the table and the fixture.
