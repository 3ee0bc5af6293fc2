# Something rigid, as a camera has seen it.
string shape             # box or cup; or, for a part or a fixture, the entity's name.
geometry_msgs/Pose pose  # Of a box's or a cup's middle, with z up; or of the entity's frame.
float64[3] size_m        # Along its own axes. A cup's first two are its diameter.
float64 sigma_m          # With sigma_rad, its uncertainty. NaN if the observer gives none.
float64 sigma_rad
