"""The plant's truth, to and from its message."""

from twinloop import msg
from twinloop.msg import PlantTruth

from sim_bridge.plant.truth import EntityState, Truth
from twinloop_io.ros.basic import header, pose_to_msg
from twinloop_io.ros.records import from_msg, to_msg
from twinloop_types.geometry import IDENTITY


def truth_to_msg(truth: Truth, now_s: float, frame: str) -> PlantTruth:
    entities = [
        to_msg(state, msg.EntityState, name=name, touching=sorted(state.touching))
        for name, state in truth.entities.items()
    ]
    tool = pose_to_msg(truth.cell_from_tool if truth.physics_healthy else IDENTITY)
    return to_msg(truth, PlantTruth, header=header(now_s, frame), entities=entities, tool=tool)


def truth_from_msg(message: PlantTruth) -> Truth:
    entities = {
        each.name: from_msg(each, EntityState, touching=frozenset(each.touching))
        for each in message.entities
    }
    return from_msg(message, Truth, entities=entities)
