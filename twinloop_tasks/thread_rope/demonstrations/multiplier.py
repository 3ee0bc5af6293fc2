"""What `demos show` and `demos multiply` call."""

from collections.abc import Sequence

from hardware_profiles.schema import Profile
from skill_executor.packs.fit import require_devices
from skill_executor.packs.library import load_pack
from twinloop_learning.demonstrations.demonstration import Demonstration
from twinloop_learning.demonstrations.multiplying import Episode, Multiplier
from twinloop_tasks.common.equipment import EYELET
from twinloop_tasks.thread_rope.demonstrations.insertion import insertion_in
from twinloop_tasks.thread_rope.demonstrations.playing import play
from twinloop_tasks.thread_rope.demonstrations.script import Script, script_of


class ThreadingMultiplier(Multiplier):
    FIXTURE = EYELET
    phases_in = staticmethod(insertion_in)
    play = staticmethod(play)

    def script(self, demo: Demonstration, profile: Profile) -> Script:
        require_devices(load_pack("thread_rope"), profile)
        return script_of(demo, profile)

    def picture(
        self, sources: Sequence[Demonstration], episodes: Sequence[Episode], suffix: str
    ) -> bytes:
        # Matplotlib is slow to import, and every worker imports this module.
        from twinloop_tasks.thread_rope.demonstrations.drawing import picture

        return picture(sources, episodes, suffix)
