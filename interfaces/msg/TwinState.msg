std_msgs/Header header
string profile_fingerprint
string mode        # waiting, ready, moving, braking, held or shadowing.
Fault fault        # The latched fault; while waiting, what is waited for.
uint64 request_id  # The last request taken. It is finished once the mode is ready.
Fault refusal      # Why that request was not carried out.
float64[] twin_rad
float64[] measured_rad
geometry_msgs/Pose tool  # From the measured joints.
float64 gap_m            # Measured; NaN while the gripper is silent.
float64 gap_command_m
float64 lag_rad                    # How far the worst joint is from its command.
geometry_msgs/Point[] rope_points  # The twin's rope; empty until synchronized.
float64 rope_error_m               # Mean distance to the seen rope; NaN when not measured.
Fault hindrance  # Why the arm may not move now, though nothing is latched.
string scene     # The digest of the pack's scene that the twin has; empty for none.
geometry_msgs/Pose correction  # Takes the tool to where it is over a table that is as declared.
float64 doubt_m  # How far the table under the tool may still be from there.
float64 felt_m   # How much higher than declared the table was last felt to be; NaN until then.
bool touched     # The last request ended on contact.
float64[] bound_for_rad  # Where the last request will end, while another may follow it.
geometry_msgs/Pose touched_at  # Where the tool was when a COMPLY ended on contact.
float64[] wrench  # What the tool applies in a COMPLY, or did at its end, in its task frame.
float64 played_s  # How far the arm has got, by the times of the CHUNKs that it follows.
PolicyRun shielding  # What the shield has done since the first of those.
