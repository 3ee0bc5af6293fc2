"""One contact estimate, from whichever of taxels, gels, wrist, fingers and cameras there are."""

import math
from dataclasses import replace

from hardware_profiles.drift import WRIST, Drift, wrist_drift
from hardware_profiles.schema import Profile
from perception_bridge.touch.cameras import GelPads
from perception_bridge.touch.channel import STALE_S, Channel
from perception_bridge.touch.feeling import Feeling, pull_n
from perception_bridge.touch.fingers import Fingers
from perception_bridge.touch.purchase import GraspMonitor
from perception_bridge.touch.tails import Tails
from perception_bridge.touch.taxels import TaxelPads
from perception_bridge.touch.wrist import Wrist
from twinloop_types.estimates import ContactEstimate, Purchase, RopeEstimate
from twinloop_types.motion import TwinMode, TwinState
from twinloop_types.signals import GelFrame, Touch, Wrench

_DRIFT_PERIOD_S = 1.0
_CLEAR_S = 0.05
"""And the pads' latency: after this, what they send was felt with the fingers open."""


class ContactObserver:
    def __init__(self, profile: Profile) -> None:
        self.drift: Drift = {}
        self._profile, self._drift_due_s = profile, -math.inf
        self.channels: dict[str, Channel] = {}
        """By the profile's key."""
        self._wrist = Wrist(profile) if profile.maybe_wrist else None
        self._pads: TaxelPads | GelPads | None = None
        self._fingers: Fingers | None = None
        self._grasp: GraspMonitor | None = None
        self._tails = Tails()
        if gripper := profile.maybe_gripper:
            rope = profile.cell.rope
            self._fingers = Fingers(gripper, rope.diameter_m[0])
            self._grasp = GraspMonitor(
                self._fingers, self._tails, gripper.force_n, rope.pad_friction[0]
            )
        if profile.maybe_touch:
            self._pads = TaxelPads(profile.touch, profile.gripper.force_n)
        elif profile.maybe_gel:
            self._pads = GelPads(profile.gel)
        if self._pads:
            self.channels |= self._pads.channels
        if self._wrist:
            self.channels["wrist.topic"] = self._wrist.channel
        self._source = self._pads.source if self._pads else "wrist" if self._wrist else "fingers"
        sensor = profile.maybe_touch or profile.maybe_gel
        self._clear_after_s = _CLEAR_S + (sensor.max_latency_s if sensor else 0.0)
        self._clear_since_s = math.inf
        self._widest_tracked_m = profile.gripper.pad_width_m if profile.maybe_touch else math.inf
        """A wider object covers the taxels, and its centre of pressure moves with every torque."""

    @property
    def counts(self) -> dict[str, int]:
        """For diagnostics: skipped readings by sensor and cause, and slips by their sign."""
        counts = dict(self._grasp.counts) if self._grasp else {}
        for channel in self.channels.values():
            counts |= channel.counts
        return counts

    def observe_touch(self, touch: Touch | GelFrame, now_s: float) -> None:
        if self._pads:
            self._pads.observe(touch, now_s)

    def observe_wrench(self, wrench: Wrench, now_s: float) -> None:
        if self._wrist:
            self._wrist.observe(wrench, now_s)

    def observe_rope(self, rope: RopeEstimate) -> None:
        self._tails.observe(rope)

    def zero_wrist(self, twin: TwinState | None, now_s: float) -> str | None:
        """On a person's word that nothing touches the tool. Returns why not, if it was not."""
        if self._wrist is None:
            return "the profile has no wrist sensor"
        if twin is None or twin.mode not in (TwinMode.READY, TwinMode.HELD, TwinMode.SHADOWING):
            return "the arm is not known to be at rest"
        if not self._fresh_wrist(twin, now_s):
            return "the wrist sensor gives no usable reading"
        if self._holding:
            return "the fingers hold something; open them first"
        self._wrist.zero(now_s)
        return None

    def keep_zero(self, previous: "ContactObserver") -> None:
        """For a new profile with the same sensor and tool."""
        if previous._wrist:
            self._wrist = previous._wrist
            self.channels["wrist.topic"] = previous._wrist.channel

    def update(self, twin: TwinState, now_s: float) -> ContactEstimate | None:
        """None until the arm and a sensor have been heard. Overload needs only the wrist.

        What a stale sensor measures is NaN, and the stamp is the stalest sensor's.
        """
        if twin.mode is TwinMode.WAITING:
            return None
        heard_s = [channel.heard_s for channel in self.channels.values()]
        if self._fingers:
            self._fingers.observe(twin)
            heard_s.append(self._fingers.heard_s)
            # Fingers that are eased let the rope run on purpose.
            gripping = self._holding and not self._fingers.told_to_let_go
            self._tails.follow(twin, now_s, gripping=gripping)
        wrist = self._fresh_wrist(twin, now_s)
        if not (heard_s and (wrist or math.isfinite(min(heard_s)))):
            return None

        pads, normal_n, shear_n = self._fresh_pads(twin, now_s), math.nan, math.nan
        if pads:
            normal_n, shear_n = pads.normal_n, pads.shear_n
        elif wrist and self._grasp and not self._pads:
            shear_n = pull_n(wrist.load_n) if self._holding else 0.0
        self._judge(pads, shear_n, now_s)
        felt = pads and pads.touching and self._fingers and self._fingers.apart
        return ContactEstimate(
            stamp_s=min(heard_s),
            purchase=self._grasp.purchase if self._grasp else Purchase.NONE,
            normal_n=normal_n,
            shear_n=shear_n,
            wrist_load_n=math.hypot(*wrist.load_n) if wrist else math.nan,
            contact=bool(felt or self._holding or (wrist and wrist.touching)),
            source=self._source,
            wrist_fault=wrist.fault if wrist else None,
            wrist_zeroed_s=self._wrist.zeroed_s if self._wrist else 0.0,
        )

    @property
    def _holding(self) -> bool:
        return bool(self._grasp and self._grasp.purchase in (Purchase.HELD, Purchase.SLIPPING))

    @property
    def _pads_heard_s(self) -> float:
        channels = self._pads.channels.values() if self._pads else ()
        return min((channel.heard_s for channel in channels), default=math.inf)

    def _fresh_wrist(self, twin: TwinState, now_s: float) -> Wrist | None:
        wrist = self._wrist
        if wrist is None or now_s - twin.stamp_s > STALE_S:  # Its weight needs the tool's pose.
            return None
        gripping = self._holding or bool(self._fingers and self._fingers.closing)
        wrist.update(twin, now_s, idle=_at_rest(twin) and not gripping)
        if gripping or not (_at_rest(twin) and (unloaded := wrist.unloaded)):
            self._drift_due_s = now_s + _DRIFT_PERIOD_S
        elif now_s > self._drift_due_s:
            self._drift_due_s = now_s + _DRIFT_PERIOD_S
            self.drift[WRIST] = wrist_drift(self._profile, (*unloaded[0],), unloaded[1])
        return wrist if wrist.channel.fresh(now_s) else None

    def _fresh_pads(self, twin: TwinState, now_s: float) -> Feeling | None:
        if not (self._pads and self._fingers):
            return None
        clear = self._fingers.clear and not (self._holding or math.isnan(twin.gap_m))
        self._clear_since_s = min(self._clear_since_s, twin.stamp_s) if clear else math.inf
        clear = twin.stamp_s - self._clear_since_s >= self._clear_after_s
        self._pads.rest(clear=clear, still=_at_rest(twin))
        if isinstance(self._pads, TaxelPads):
            self._pads.eased = self._fingers.eased
        if now_s - self._pads_heard_s > STALE_S:
            return None
        feeling = self._pads.feel()
        return replace(feeling, moved=False) if twin.gap_m > self._widest_tracked_m else feeling

    def _judge(self, pads: Feeling | None, shear_n: float, now_s: float) -> None:
        if not (self._grasp and self._fingers) or (self._pads and not pads):
            return
        felt_s = min(self._pads_heard_s, self._fingers.heard_s)
        if now_s - felt_s < STALE_S and self._grasp.update(pads, shear_n, felt_s) and self._pads:
            self._pads.grasped()


def _at_rest(twin: TwinState) -> bool:
    return twin.mode in (TwinMode.READY, TwinMode.HELD)
