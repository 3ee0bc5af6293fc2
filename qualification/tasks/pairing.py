"""Whether a seed gives two packs the same trial."""

from qualification.tasks.loading import load_skill
from twinloop_io.entities import scene_digest
from twinloop_types.errors import InputError
from twinloop_types.text import listed


def require_same_trials(old: str, new: str) -> None:
    before, after = _trials_of(old), _trials_of(new)
    if keys := [key for key in before if before[key] != after[key]]:
        raise InputError(
            f"{old} and {new} differ in {listed(keys)}, so a seed would not give both the same "
            "trial. Copy that from one pack into the other."
        )


def _trials_of(skill: str) -> dict[str, object]:
    """What draws and judges a pack's trials, by the name that a user knows it by."""
    _, pack, entities, task = load_skill(skill)
    specs = [(name, each.model_dump(exclude={"mesh"})) for name, each in pack.scene.items()]
    drawn = () if pack.named_task else task.drawn_parameters()
    # A default may be what `success` measures against. Drawn values are the same for both.
    values = {name: pack.parameters[name].extremes[0] for name in drawn}
    judged = pack.success and pack.plan(values | pack.bind({}, partly=True)).success
    return {
        "task": (pack.named_task, pack.task_ranges),
        "scene": (specs, scene_digest(entities.values())),
        "surfaces": pack.surfaces,
        "success": judged,
        "the parameters that scenes draw": {name: pack.parameters[name].extremes for name in drawn},
    }
