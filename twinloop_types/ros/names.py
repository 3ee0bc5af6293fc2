"""twinloop's own ROS names, relative to the cell's namespace. A driver's are in its profile."""

EXECUTE_SKILL = "twinloop/execute_skill"
MOVE = "twinloop/move"
RUN_TRIAL = "twinloop/run_trial"
STOP = "twinloop/stop"
RESUME = "twinloop/resume"
MOTION = "twinloop/motion"
TWIN_STATE = "twinloop/twin_state"
ROPE = "twinloop/rope"
CONTACT = "twinloop/contact"
FIXTURE = "twinloop/fixture"
MARKERS = "twinloop/markers"
TF = "tf"
SWAP_PROFILE = "swap_profile"
SIM_TIME = "/clock"
CLOCK = "clock"
TICK_DONE = "twinloop/tick_done"
STAGE_SCENE = "twinloop/plant/stage_scene"
PLANT_TRUTH = "twinloop/plant/truth"


def node_name(role: str) -> str:
    return f"twinloop_{role}"
