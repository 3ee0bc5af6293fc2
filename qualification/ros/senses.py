"""What the cell reports, heard only while a campaign or a recording needs it."""

from collections.abc import Sequence
from typing import Self

from rclpy.node import Node
from twinloop import msg

from hardware_profiles.entities import cell_entities
from hardware_profiles.ros.qos import qos_for
from hardware_profiles.ros.told import ToldInbox
from hardware_profiles.schema import Profile
from qualification.recording import Recorder
from sim_bridge.plant.truth import Truth
from twinloop_io.image_messages import decode_color
from twinloop_io.ros import messages, names, qos
from twinloop_io.ros.entities import look_to_msg, sightings_from_msg
from twinloop_io.ros.images import message_class
from twinloop_io.ros.node import CellNode, Inbox
from twinloop_types.entities import Told
from twinloop_types.estimates import ContactEstimate, Look, RopeEstimate, Sightings
from twinloop_types.motion import TwinState
from twinloop_types.outcomes import Progress

_QUEUE = qos.sensor(100)


class Senses:
    def __init__(self, node: Node, profile: Profile, *, images: bool = True) -> None:
        self._node, self._profile = node, profile
        self.twin: TwinState | None = None
        self.rope: RopeEstimate | None = None
        self.contact: ContactEstimate | None = None
        self.sightings: Sightings | None = None
        self._twins = Inbox(node, msg.TwinState, names.TWIN_STATE, _QUEUE)
        self._contacts = Inbox(node, msg.ContactEstimate, names.CONTACT, _QUEUE)
        self._ropes = Inbox(node, msg.RopeEstimate, names.ROPE, _QUEUE)
        self._sightings = Inbox(node, msg.Items, names.SIGHTINGS, qos.sensor(1))
        self._looks = node.create_publisher(msg.Look, names.LOOK, qos.reliable(1))
        self._told = ToldInbox(node, profile, Told(cell_entities(profile.cell)), bystander=True)
        self._images = {
            name: Inbox(
                node,
                message_class(camera.message_types["color"]),
                topic,
                qos_for(profile, topic, qos.sensor(1)),
            )
            for name, camera in profile.cameras.items()
            if images and (topic := camera.color_topic)
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for inbox in (self._twins, self._contacts, self._ropes, self._sightings):
            inbox.close()
        for inbox in self._images.values():
            inbox.close()
        self._told.close()
        self._node.destroy_publisher(self._looks)

    @property
    def _now_s(self) -> float:
        """A node outside the cell knows its time only from the twin."""
        if isinstance(self._node, CellNode):
            return self._node.now_s
        return self.twin.stamp_s if self.twin else 0.0

    def look(self, look: Look) -> None:
        self._looks.publish(look_to_msg(look))

    def record(
        self, recorder: Recorder, progress: Progress | None, truths: Sequence[Truth] = ()
    ) -> None:
        self.listen(recorder)
        if progress:
            recorder.progress(progress)
        for truth in truths:
            recorder.truth(truth)

    def listen(self, recorder: Recorder | None = None) -> None:
        """Takes all that has come since the last time."""
        twins = [*self._twins.read(messages.twin_state_from_msg)]
        contacts = [*self._contacts.read(messages.contact_from_msg)]
        ropes = [*self._ropes.read(messages.rope_from_msg)]
        self.twin, self.rope = [self.twin, *twins][-1], [self.rope, *ropes][-1]
        self.contact = [self.contact, *contacts][-1]
        self.sightings = next(self._sightings.read(sightings_from_msg), self.sightings)
        if not recorder:
            return
        recorder.now_s = self._now_s
        self._told.poll()
        recorder.beliefs(self._told.told, self.sightings.seen if self.sightings else ())
        for state in twins:
            recorder.twin(state)
        for contact in contacts:
            recorder.contact(contact)
        for rope in ropes:
            recorder.rope(rope)
        if self._images and recorder.wants_image():
            for name, inbox in self._images.items():
                for rgb in inbox.read(decode_color):
                    recorder.image(rgb, name)
