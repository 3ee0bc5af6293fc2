uint8 HALT=0
uint8 MOVE_TOOL=1
uint8 MOVE_JOINTS=2
uint8 GRIP=3
uint8 SYNC_ROPE=4
uint8 SYNC_ITEM=5
uint8 REHEARSE=6
uint8 PUSH_ITEM=7

uint64 id  # Above the request_id of the latest TwinState.
uint8 kind
float64 lease_s  # If not 0, the motion halts unless this message is repeated within this time.
geometry_msgs/Pose tool  # MOVE_TOOL and PUSH_ITEM, in the base frame.
float64[] joints_rad     # MOVE_JOINTS, in the profile's order.
float64 speed            # Every move: 0.01 to 1, of the profile's working speeds.
float64 gap_m            # GRIP.
Item[<=1] item           # SYNC_ITEM.
geometry_msgs/Pose[<=16] route  # REHEARSE: the tool's poses in turn. Nothing moves.
Item[<=1] struck         # SYNC_ITEM: a second item, for the first to be pushed against.
float64[2] stop_m        # PUSH_ITEM: x and y at which the plan has the struck item stop.
