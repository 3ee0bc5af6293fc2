std_msgs/Header header        # The image was taken no earlier than this stamp.
geometry_msgs/Point[] points  # The ordered centreline; empty when the rope is lost.
bool[] visible                # False where a point is predicted and not seen.
float64 diameter_m
bool registered  # The camera's pose has been corrected against the table and the fixture.
float64 age_s    # At most this, when it was sent.
string lost      # Why there are no points; otherwise empty.

# The state's uncertainty. The true centreline is within 2.45 sigma of a point 95% of the time.
float64[] sigma_m

# The material's.
float64 length_m
float64 length_sigma_m
float64 diameter_sigma_m
