std_msgs/Header header
uint16 rows     # Along the finger, towards its tip.
uint16 columns  # Across it.
# Row-major over (2 pads, rows, columns, 3): pressure into the pad, shear across it, shear towards
# its tip. "Across" is the tip's direction crossed with the face's normal, so it is opposed on the
# two pads.
float32[] force_n
