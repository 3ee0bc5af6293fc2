"""The cell as it was surveyed, against each skill's margins."""

from collections.abc import Iterator

from hardware_profiles.schema import Profile
from qualification.margins.stored import Margin, Margins, fingerprints, stored_margins
from qualification.margins.wording import amount, span
from skill_executor.packs.library import open_bundle
from skill_executor.software.stamp import Installed
from twinloop_runtime.doctor.check import Check
from twinloop_runtime.doctor.surveyed import Surveyed, last_survey
from twinloop_types.errors import InputError
from twinloop_types.text import listed

_KEY, _SIGMAS = "margins", 2.0


def check_margins(profile: Profile) -> list[Check]:
    """A survey moves a profile by millimetres, so margins from before it still serve as a guide."""
    surveyed = last_survey(profile)
    lineage = [fingerprints(profile)[0], *(surveyed.ancestors if surveyed else ())]
    stored, by_skill = stored_margins(), dict[str, Margins]()
    for key in lineage:
        for each in (each for each in stored if key in each.applies_to):
            by_skill.setdefault(each.skill, each)
    if not surveyed:
        text = f"This profile has no survey to hold against the margins of {listed(by_skill)}."
        return [Check(_KEY, None, "warning", text, "Run `twinloop survey`.")] * bool(by_skill)
    if not by_skill:
        text = "The cell was surveyed, but no skill has margins on this profile to hold it against."
        return [Check(_KEY, None, "warning", text, "Run `twinloop margins SKILL --profile`.")]
    return [
        check
        for margins in by_skill.values()
        for check in _checks(margins, surveyed, own=lineage[0] in margins.applies_to)
    ]


def _checks(margins: Margins, surveyed: Surveyed, *, own: bool) -> Iterator[Check]:
    if lapse := _lapse(margins):
        text = f"Those of {margins.skill} may no longer hold, as {lapse}."
        yield Check(_KEY, None, "warning", text, "Run `twinloop margins` on it again.")
    whose = f"{margins.skill}'s margin" + ("" if own else ", measured before the survey,")
    for margin in margins.margins:
        if margin.name in surveyed.errors:
            yield _check(margin, whose, *surveyed.errors[margin.name], surveyed.time[:10])


def _check(margin: Margin, whose: str, error: float, sigma: float, day: str) -> Check:
    kind, key = margin.name, f"{_KEY}.{margin.name}"
    text = (
        f"The survey of {day} puts {kind} off by {amount(kind, error)} ± {amount(kind, sigma)}, "
        f"and {whose} is {span(margin.model_dump())}."
    )
    correct = "Use the profile that `twinloop survey` wrote, or correct the cell and survey again."
    ends = ((margin.below, -1), (margin.above, 1))
    beyond, bound = max(
        ((way * (error - each.amount), each) for each, way in ends if each), key=lambda end: end[0]
    )
    if beyond > 0 and (failure := bound.first_failure):
        text += f" At {amount(kind, failure.amount)} it failed: {failure.how}."
        return Check(key, None, "error", text, correct)
    if beyond > 0:
        remedy = f"{correct} Or search further, with `twinloop margins --limit`."
        return Check(key, None, "warning", f"{text} No larger error was tried.", remedy)
    if beyond + _SIGMAS * sigma > 0:
        text += " It is inside, but by less than twice its uncertainty."
        return Check(key, None, "warning", text, "Survey again, or commission that skill slowly.")
    return Check(key, None, "ok", text)


def _lapse(margins: Margins) -> str | None:
    try:
        bundle = open_bundle(margins.source)
    except InputError:
        return f"the pack {margins.source} no longer loads"
    if bundle.pack_hash != margins.pack_hash:
        return "the pack or its steps have changed"
    return Installed(bundle).lapse(margins.software)
