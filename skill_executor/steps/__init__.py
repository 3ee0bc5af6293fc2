"""The steps and checks that a pack may name."""

from skill_executor.steps import clips, eyelet, handling, item_checks, items, pulling
from skill_executor.steps.base import Check, Step

STEPS: dict[str, type[Step]] = {
    "look": handling.Look,
    "release": handling.Release,
    "go_home": handling.GoHome,
    "wait_for_sensors": handling.WaitForSensors,
    "grasp": eyelet.Grasp,
    "align_tip": eyelet.AlignTip,
    "insert": eyelet.Insert,
    "regrasp": eyelet.Regrasp,
    "pull_through": eyelet.PullThrough,
    "grasp_leading_end": pulling.GraspLeadingEnd,
    "draw": pulling.Draw,
    "grasp_free_end": pulling.GraspFreeEnd,
    "tension": pulling.Tension,
    "grasp_for_clip": clips.GraspForClip,
    "lay_in_clip": clips.LayInClip,
    "find_item": items.FindItem,
    "grasp_item": items.GraspItem,
    "carry_item": items.CarryItem,
    "set_down_item": items.SetDownItem,
    "release_item": items.ReleaseItem,
}

CHECKS: dict[str, type[Check]] = {
    "rope_in_work_area": handling.RopeInWorkArea,
    "threaded": eyelet.Threaded,
    "ready_to_pull": pulling.ReadyToPull,
    "drawn": pulling.Drawn,
    "taut": pulling.Taut,
    "pulled": pulling.Pulled,
    "clips_placed": clips.ClipsPlaced,
    "in_clip": clips.InClip,
    "routed": clips.Routed,
    "holding_item": item_checks.HoldingItem,
    "place_is_free": item_checks.PlaceIsFree,
    "item_placed": item_checks.ItemPlaced,
}
