# One run of a policy, and how often the twin's shield stepped in.
string policy
uint32 chunks
uint32 cut_chunks  # Those that were cut short.
float64 ran_s
float64 slowed_s   # The shield kept the arm slower than the policy asked.
float64 held_s     # It kept the arm from going on.
float64 starved_s  # No action was left.
