string step
uint32 attempt         # From 1; each recovery adds one.
Fault recovering_from  # Why this attempt began.
float64 elapsed_s
