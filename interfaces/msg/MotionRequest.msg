uint8 HALT=0
uint8 MOVE_TOOL=1
uint8 MOVE_JOINTS=2
uint8 GRIP=3
uint8 SYNC_ROPE=4
uint8 SYNC_ENTITIES=5
uint8 REHEARSE=6
uint8 PUSH_AGAINST=7
uint8 LOAD_SCENE=8
uint8 PROBE=9
uint8 FORGET_TOUCH=10
uint8 SYNC_TABLE=11
uint8 MOVE_PLANNED=12
uint8 MOVE_ALONG=13
uint8 COMPLY=14
uint8 CHUNK=15

uint64 id  # Above the request_id of the latest TwinState.
uint8 kind
float64 lease_s  # If not 0, the motion halts unless this message is repeated within this time.
bool follows     # It is to begin where the last request ends, which may still be under way.
geometry_msgs/Pose tool  # MOVE_TOOL, PUSH_AGAINST, PROBE and COMPLY, in the base frame.
float64[] joints_rad     # In the profile's order. For MOVE_ALONG and CHUNK, one point after another.
float64 speed            # Every move: 0.01 to 1, of the profile's working speeds.
float64 blend_m          # Every move: the next may take over this far from its end.
bool throughout          # PROBE: contact may come anywhere, so all of it is slow.
float64 gap_m -1.0       # GRIP; or with a move, unless negative, where the fingers go on the way.
geometry_msgs/Pose[<=16] poses  # MOVE_PLANNED: any one of them, or else joints_rad.
float64 max_tilt_rad     # MOVE_PLANNED: by which the tool may tip.
float64 within_s         # MOVE_PLANNED: how long the twin may search.
uint32 seed              # MOVE_PLANNED and REHEARSE.
float64[] times_s        # MOVE_ALONG: of each point. CHUNK: the same, by TwinState's `played_s`.
float64[] gaps_m         # CHUNK: the fingers at each point, or none.
float64 patience_s       # CHUNK: for how long the shield may hold the arm back.
bool ends                # CHUNK: the arm is to come to rest, and no more will follow.
geometry_msgs/Pose task  # COMPLY: the frame in which the next three are given.
float64[6] stiffness     # COMPLY: infinite for a rigid axis.
float64[6] damping       # COMPLY: 0 for the twin's own choice.
float64[6] wrench        # COMPLY: what the tool is to apply.
string[] touching        # COMPLY and CHUNK: the entities, or table, that it is meant to touch.
float64 speed_m_s        # COMPLY: along its line.
float64 ramp_s           # COMPLY: the least time in which it gathers speed.
float64 max_force_n      # COMPLY and CHUNK.
float64 max_travel_m     # COMPLY: by which it may yield.
float64 until_n          # COMPLY: a rise of force at which it ends.
bool loaded_first        # COMPLY: its line begins only once it applies its wrench.
float64 for_s            # COMPLY: how long it goes on after its line has ended.
float64 higher_m         # SYNC_TABLE: the table under the tool, against what the twin believes.
float64 doubt_m          # SYNC_TABLE: how far that may be off.
geometry_msgs/Pose[<=16] route  # REHEARSE: the tool's poses in turn. Nothing moves.
uint8[<=16] planned      # REHEARSE: the indices of those that it may go around things to reach.
Belief[] beliefs         # SYNC_ENTITIES.
string scene             # LOAD_SCENE: the entities, as JSON.
string digest            # LOAD_SCENE: what TwinState is then to call them.
string pushed            # PUSH_AGAINST: the entity that the fingers push.
string against           # PUSH_AGAINST: the one that it is pushed against.
float64[2] stop_m        # PUSH_AGAINST: x and y at which the plan has that one stop.
float64 shove_m          # PUSH_AGAINST: if not 0, it is made in rising shoves that each gain this.
