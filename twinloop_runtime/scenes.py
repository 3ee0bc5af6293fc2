"""A skill's starts, drawn from above before anything runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D
from scipy import ndimage

from hardware_profiles.schema import Profile
from hardware_profiles.shapes.heights import height_map_m
from hardware_profiles.shapes.visible import placed, surface_of
from qualification.tasks.loading import task_of
from qualification.tasks.task import Aim
from qualification.tasks.vetting import first_look
from sim_bridge.plant.scene import NoRoomError, Scene
from twinloop_io.figures import BLACK, BLUE, ORANGE, drawn
from twinloop_types.entities import OBSTACLE, Entity
from twinloop_types.errors import InputError
from twinloop_types.geometry import Array, Pose, heading_rad, yaw_rotation
from twinloop_types.shapes import Shape

MAX_SEEDS = 64
_PANEL_IN, _CELLS, _MARGIN_M, _MOST_LABELS = 3.0, 120, 0.06, 8


@dataclass(frozen=True)
class SeedStart:
    seed: int
    scene: Scene | None = None
    aim: Aim | None = None
    problem: str | None = None
    """Why no trial could come of it."""

    def to_json(self) -> dict[str, Any]:
        found: dict[str, Any] = {"seed": self.seed, "problem": self.problem}
        if scene := self.scene:
            found |= {"goal": dict(scene.goal), "rope_points_m": scene.rope_points_m.tolist()}
            found["entities"] = {
                name: {
                    "position_m": each.placed.position_m.tolist(),
                    "quat_xyzw": each.placed.quat_xyzw.tolist(),
                    "mass_kg": None if each.fixed else each.mass_kg,
                }
                for name, each in scene.entities.items()
            }
        return found


def starts_of(
    skill: str, profile: Profile, seeds: range, given: Mapping[str, str]
) -> list[SeedStart]:
    if len(seeds) > MAX_SEEDS:
        raise InputError(f"--seeds has {len(seeds)} seeds. One picture shows at most {MAX_SEEDS}.")
    task = task_of(skill)

    def start_of(seed: int) -> SeedStart:
        try:
            scene = task.stage(profile, seed, given)
        except NoRoomError as error:
            return SeedStart(seed, problem=str(error))
        truth, problem = first_look(task, profile, scene)
        return SeedStart(
            seed, scene, task.aim(truth, scene.goal), problem and f"Seed {seed}: {problem}"
        )

    return [*map(start_of, seeds)]


def picture(title: str, profile: Profile, starts: Sequence[SeedStart], suffix: str) -> bytes:
    """A panel for each seed, all to one scale."""
    columns = math.ceil(math.sqrt(len(starts)))
    rows, bounds_m = math.ceil(len(starts) / columns), _bounds_m(profile, starts)
    width_m, depth_m = np.ptp(bounds_m, axis=0)
    height_in = _PANEL_IN * np.clip(depth_m / width_m, 0.5, 1.5)

    def draw(figure: Figure) -> None:
        panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
        for axes, start in zip(panels, starts, strict=False):
            _panel(axes, profile, start)
            axes.set(xlim=bounds_m[:, 0], ylim=bounds_m[:, 1], aspect="equal")
        for axes in panels[len(starts) :]:
            axes.set_axis_off()
        key = "From above; lower is darker. Dashed: the work area. Ring: the goal."
        figure.suptitle(f"{title} on {profile.name}\n{key}", fontsize=9)
        figure.supxlabel("x, m", fontsize=9)
        figure.supylabel("y, m", fontsize=9)

    return drawn(draw, (max(_PANEL_IN * columns, 5), (height_in + 0.3) * rows + 0.6), suffix)


def _bounds_m(profile: Profile, starts: Sequence[SeedStart]) -> Array:
    """The least x and y, and the greatest. An obstacle may fill the room, and is cut off."""
    points_m = [start.aim.target_m[None, :2] for start in starts if start.aim]
    for scene in (start.scene for start in starts if start.scene):
        points_m.append(scene.rope_points_m[:, :2])
        points_m += [
            _corners_m(each)[:, :2] for each in scene.entities.values() if each.kind != OBSTACLE
        ]
    if not sum(map(len, points_m)):
        points_m = [np.transpose([profile.cell.work_x_m, profile.cell.work_y_m])]
    all_m = np.vstack(points_m)
    return np.array([all_m.min(axis=0) - _MARGIN_M, all_m.max(axis=0) + _MARGIN_M])


def _corners_m(entity: Entity) -> Array:
    own_m = surface_of(entity.shape).vertices_m if entity.shape.solids else np.zeros((1, 3))
    return entity.placed.apply(own_m)


def _panel(axes: Axes, profile: Profile, start: SeedStart) -> None:
    (x0, x1), (y0, y1) = profile.cell.work_x_m, profile.cell.work_y_m
    axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, ls="--", ec=BLACK, lw=0.5))
    axes.set_facecolor("#F7F7F5")
    trouble = ": unusable" if start.scene else ": no room"
    axes.set_title(
        f"seed {start.seed}{trouble * bool(start.problem)}",
        size=9,
        color=ORANGE if start.problem else BLACK,
    )
    if not (scene := start.scene):
        return
    for entity in sorted(
        scene.entities.values(), key=lambda each: (not each.fixed, _corners_m(each)[:, 2].max())
    ):
        _entity(axes, entity)
        if len(scene.entities) <= _MOST_LABELS:
            xs_m, ys_m, _ = _corners_m(entity).T
            top_m = (xs_m.min() + xs_m.max()) / 2, ys_m.max()
            axes.annotate(
                entity.name, top_m, (0, 3), textcoords="offset points", ha="center", size=7
            )
    if len(rope_m := scene.rope_points_m):
        color = np.divide(profile.cell.rope.rgb, 255)
        axes.plot(*rope_m[:, :2].T, "o-", color=color, lw=2, ms=5, markevery=[0])
    if aim := start.aim:
        axes.plot(*aim.target_m[:2], "o", ms=9, mfc="none", mew=1.5, color=BLUE)


def _entity(axes: Axes, entity: Entity) -> None:
    pose = entity.placed
    if not entity.shape.solids:
        axes.plot(*pose.position_m[:2], "x", color=BLACK)
        return
    yaw_rad = heading_rad(pose.rotation[:, 0])
    tilt = (yaw_rotation(-yaw_rad) @ pose.rotation).round(3) + 0.0
    shades, extent_m = _from_above(entity.shape, tuple(tilt.ravel()))
    image = np.dstack([np.nan_to_num(shades)[..., None] * entity.rgb, np.isfinite(shades)])
    moved = Affine2D().rotate(yaw_rad).translate(*pose.position_m[:2])
    shown = axes.imshow(
        image, origin="lower", extent=extent_m, alpha=0.4 if entity.kind == OBSTACLE else 1.0
    )
    shown.set_transform(moved + axes.transData)


@lru_cache(maxsize=128)
def _from_above(
    shape: Shape, tilt: tuple[float, ...]
) -> tuple[Array, tuple[float, float, float, float]]:
    """Each pixel's brightness, or NaN; and the image's left, right, bottom and top."""
    surface = placed(surface_of(shape), Pose(np.zeros(3), np.reshape(tilt, (3, 3))))
    sizes_m = np.ptp(surface.vertices_m, axis=0)
    heights_m, (x_m, y_m) = height_map_m(surface, cell_m := sizes_m[:2].max() / _CELLS)
    depths = (surface.vertices_m[:, 2].max() - heights_m.T) / sizes_m[2]
    width_m, depth_m = np.subtract(heights_m.shape, 1) * cell_m
    shades = np.where(np.isfinite(depths), np.clip(1 - 0.6 * depths, 0, 1), np.nan)
    solid = np.isfinite(shades)
    shades[solid & ~ndimage.binary_erosion(solid, iterations=2)] = 0.2  # An outline.
    return shades, (x_m, x_m + width_m, y_m, y_m + depth_m)
