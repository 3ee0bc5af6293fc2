"""What the sensors cannot vouch for is no success."""

from made_up import Shown, seen_rope
from support import changed


def test_a_rope_that_lies_on_the_open_fingers_is_not_let_go(profile):
    lengths = {"through_m": 0.09, "behind_m": 0.09}
    assert Shown(profile, ropes=[seen_rope()]).objection("threaded", **lengths) is None
    context = Shown(profile, ropes=[seen_rope()], tool_m=(0.12, 0.015, 0))
    assert "not clear" in context.objection("threaded", **lengths)


def test_a_rope_beside_the_smallest_ring_is_not_through_the_largest(profile):
    wide = changed(profile, cell={"eyelet": {"bore_m": (0.02, 0.06)}})
    lengths = {"through_m": 0.09, "behind_m": 0.09}
    assert Shown(wide, ropes=[seen_rope(0.007)]).objection("threaded", **lengths) is None
    assert "does not pass" in Shown(wide, ropes=[seen_rope(0.02)]).objection("threaded", **lengths)
