"""twinloop's own ROS names, relative to the cell's namespace. A driver's are in its profile."""

EXECUTE_SKILL = "twinloop/execute_skill"
MOVE = "twinloop/move"
RUN_TRIAL = "twinloop/run_trial"
QUALIFY = "twinloop/qualify"
OPEN_TRIAL = "twinloop/open_trial"
OPERATOR_PROMPT = "twinloop/operator/prompt"
OPERATOR_ANSWER = "twinloop/operator/answer"
RUN = "twinloop/run"
RUN_RESULT = "twinloop/run_result"
STOP = "twinloop/stop"
RESUME = "twinloop/resume"
ZERO_WRIST = "twinloop/zero_wrist"
CAMPAIGN_HOLD = "twinloop/campaign_hold"
CAMPAIGN_RELEASE = "twinloop/campaign_release"
FOLLOW_TRAJECTORY = "twinloop/follow_joint_trajectory"
MOTION = "twinloop/motion"
TWIN_STATE = "twinloop/twin_state"
ROPE = "twinloop/rope"
ROPE_EXPECTED = "twinloop/rope_expected"
DRIFT = "twinloop/drift"
CONTACT = "twinloop/contact"
FIXTURE = "twinloop/fixture"
POSES = "twinloop/poses"
DECLARED = "twinloop/declared"
SCENE = "twinloop/scene"
OBJECTS = "twinloop/objects"
LOOK = "twinloop/look"
SIGHTINGS = "twinloop/items"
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


COMMANDERS = node_name("twin"), node_name("controller")


def wanted(observer: str) -> str:
    """Any message there asks for a look."""
    return f"twinloop/{observer}_wanted"
