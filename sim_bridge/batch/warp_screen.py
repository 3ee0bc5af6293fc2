"""Keeps a broken world from harming the others.

Warp goes on stepping a world that has diverged, and all worlds draw on one pool of contacts, which
such a world could fill. So it is held at its last sound pose, as is a world that is not active.
"""

import warp as wp

SOUND, BAD_STATE, BAD_CONTROL = 0, 1, 2
_MAX_VALUE = 1e10
"""MuJoCo's own bound on a sound number."""


@wp.func  # type: ignore[untyped-decorator]
def _is_bounded(values: wp.array2d[float], world: int) -> bool:
    for index in range(values.shape[1]):  # noqa: SIM110 (a kernel has no generators)
        if not wp.abs(values[world, index]) < _MAX_VALUE:  # NaN fails this too.
            return False
    return True


@wp.kernel(enable_backward=False)  # type: ignore[untyped-decorator]
def screen(
    remember: bool,
    active: wp.array[bool],
    qpos: wp.array2d[float],
    qvel: wp.array2d[float],
    warmstart: wp.array2d[float],
    ctrl: wp.array2d[float],
    sound_qpos: wp.array2d[float],
    verdicts: wp.array[int],
) -> None:
    world = wp.tid()
    if verdicts[world] == SOUND:
        if not (_is_bounded(qpos, world) and _is_bounded(qvel, world)):
            verdicts[world] = BAD_STATE
        elif active[world] and not remember and not _is_bounded(ctrl, world):
            verdicts[world] = BAD_CONTROL
    if verdicts[world] == SOUND and remember:
        for index in range(qpos.shape[1]):
            sound_qpos[world, index] = qpos[world, index]
    if verdicts[world] != SOUND or not active[world]:
        for index in range(qpos.shape[1]):
            qpos[world, index] = sound_qpos[world, index]
        for index in range(qvel.shape[1]):
            qvel[world, index] = 0.0
            warmstart[world, index] = 0.0


@wp.kernel(enable_backward=False)  # type: ignore[untyped-decorator]
def forgive(chosen: wp.array[bool], verdicts: wp.array[int], overflow: wp.array[int]) -> None:
    world = wp.tid()
    if chosen[world]:
        verdicts[world] = SOUND
        overflow[world] = 0
