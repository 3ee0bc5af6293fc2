# What a campaign waits for its operator to do. Reply with AnswerPrompt.
std_msgs/Header header
uint64 id
string campaign
string kind       # clear, set_up or verdict; empty when nothing is asked.
string text
string[] answers  # Those that are taken.
uint32 seed
string specimen
geometry_msgs/Point[] start  # For set_up: the rope, tip first, or the object's middle.
