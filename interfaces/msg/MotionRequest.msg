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

uint64 id  # Above the request_id of the latest TwinState.
uint8 kind
float64 lease_s  # If not 0, the motion halts unless this message is repeated within this time.
geometry_msgs/Pose tool  # MOVE_TOOL, PUSH_AGAINST and PROBE, in the base frame.
float64[] joints_rad     # MOVE_JOINTS, in the profile's order.
float64 speed            # Every move: 0.01 to 1, of the profile's working speeds.
bool throughout          # PROBE: contact may come anywhere, so all of it is slow.
float64 gap_m            # GRIP.
float64 higher_m         # SYNC_TABLE: the table under the tool, against what the twin believes.
float64 doubt_m          # SYNC_TABLE: how far that may be off.
geometry_msgs/Pose[<=16] route  # REHEARSE: the tool's poses in turn. Nothing moves.
Belief[] beliefs         # SYNC_ENTITIES.
string scene             # LOAD_SCENE: the entities, as JSON.
string digest            # LOAD_SCENE: what TwinState is then to call them.
string pushed            # PUSH_AGAINST: the entity that the fingers push.
string against           # PUSH_AGAINST: the one that it is pushed against.
float64[2] stop_m        # PUSH_AGAINST: x and y at which the plan has that one stop.
float64 shove_m          # PUSH_AGAINST: if not 0, it is made in rising shoves that each gain this.
