"""What the sensors cannot vouch for is no success."""

from twinloop_types.estimates import Purchase

from made_up import X_M, Shown, seen_rope


def test_a_hidden_tip_is_as_unsure_as_the_ropes_length(profile):
    def objection(length_sigma_m):
        seen = seen_rope(hidden=X_M > 0.15, length_sigma_m=length_sigma_m)
        context = Shown(profile, ropes=[seen], tool_m=(0.1, 0, 0), purchase=Purchase.HELD)
        return context.objection("tip_at", x_m=0.2, y_m=0, z_m=0, within_m=0.02)

    assert objection(0.002) is None
    assert "may be" in objection(0.03)
