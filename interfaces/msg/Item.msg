# Something that stands on the table.
string shape             # box or cup.
geometry_msgs/Pose pose  # Of its middle, with z up.
float64[3] size_m        # Along its own axes. A cup's first two are its diameter.
