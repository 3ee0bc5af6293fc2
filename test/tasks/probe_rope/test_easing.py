"""What `ease_to_slip` makes of a pull that falls, given what the pads feel."""

from types import SimpleNamespace

import numpy as np
import pytest

from skill_executor.context import Context
from twinloop_tasks.probe_rope.steps import EaseToSlip
from twinloop_types.entities import ANCHOR
from twinloop_types.faults import FaultError
from twinloop_types.geometry import IDENTITY

from scripted import twin_at_rest


def eased(profile, times_s, pulls_n):
    context = Context(profile)
    context.told.tell({ANCHOR: IDENTITY})
    context.gripping, context.do = True, lambda _: context.pause(0.1)
    step = EaseToSlip().run(context)
    for context.now_s in np.arange(0, 5, 0.02):
        pull_n = np.interp(context.now_s, times_s, pulls_n)
        context.latest_twin = twin_at_rest(context.now_s, gap_m=0.006)
        context.latest_contact = SimpleNamespace(stamp_s=context.now_s, shear_n=pull_n, normal_n=1)
        if next(step, "ended"):
            break
    return context.memory.get("probed")


def test_a_rope_that_slides_has_been_probed(profile):
    assert eased(profile, [1, 2.5], [3.5, 1.2])


def test_a_rope_that_creeps_and_then_snaps_loose_has_not(profile):
    with pytest.raises(FaultError, match="did not slide"):
        eased(profile, [1, 2.1, 2.2], [3.5, 3.0, 0.2])
