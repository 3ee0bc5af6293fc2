# Perception looks for a second, and answers with Items.
string observer
string[<=256] entities  # What it is to look for, if it needs telling.
Poses hints             # Where they may be. The images decide.
Poses believed          # Where other entities have been seen or put.
Item[<=256] handled     # Boxes around what is about to be handled, which is no obstacle.
Item[<=256] remembered  # The undeclared things of the last look.
string[<=8] cameras     # Only these may answer. With none, any may.
bool adds               # Nothing has moved since the last look for parts, so its views count too.
float64 age_s           # For a look that is answered once: frames that are this old will do.
