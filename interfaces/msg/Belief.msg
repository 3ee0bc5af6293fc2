# Where the twin is to stand an entity.
string name
geometry_msgs/Pose[<=1] pose  # With none, the twin forgets it.
string solid                  # If its size was not known: box or cylinder.
float64[3] size_m             # That solid's, as in MuJoCo.
bool tumbles                  # It will turn freely, and so needs the inertia of that size.
