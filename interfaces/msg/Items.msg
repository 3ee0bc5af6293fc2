std_msgs/Header header  # The image was taken no earlier than this stamp.
Item[] items
bool registered     # The camera's pose has been corrected against what is declared.
string observer     # Which kind of look this answers: items, cubes or parts.
float64 depth_noise_at_1m_m  # As measured on the table, in one frame.
Parameter[] lost    # For each entity that was not found, why.
string[] misplaced  # Fixtures that are seen not to be where they were declared.
geometry_msgs/Point[] unrecognized_m  # On what lies in a heap, and is none of the parts that were found.
string[] cameras    # Those whose frames were looked at.
