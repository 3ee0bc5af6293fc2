"""Entities as a profile's cell or a pack's scene declares them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from hardware_profiles.documents import NOT_A_FLAG, Section
from hardware_profiles.schema.values import (
    Color,
    NonNegative,
    Placement,
    Positive,
    PositiveRange,
    Range,
    in_words,
)
from twinloop_io.plug_ins import offer
from twinloop_types.entities import ANCHOR, ROBOT, ROPE, TABLE, TOOL, PrintedMarker

MAX_ENTITIES = 64
MAX_DROPPED = 16
MAX_MARKERS = 16
MARKER_SIDE_M = (0.005, 1.0)
_LIMITS = {
    **dict.fromkeys(("x_m", "y_m", "z_m"), (-10.0, 10.0)),
    "yaw_rad": (-13.0, 13.0),
    "mass_kg": (1e-4, 500.0),
    "friction": (1e-4, 10.0),
}
"""Beyond these, a value is in the wrong unit, or cannot be simulated."""


def _as_range(given: object) -> object:
    return given if isinstance(given, list | tuple) else (given, given)


Span = Annotated[Range, BeforeValidator(_as_range, json_schema_input_type=Range | float)]
"""A number, or a range from which each seed draws one."""
PositiveSpan = Annotated[
    PositiveRange, BeforeValidator(_as_range, json_schema_input_type=Range | float)
]
EntityName = Annotated[
    str,
    Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$"),
    in_words("a letter, and then up to 39 letters, digits and _"),
]
FrameName = Annotated[
    str,
    Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}(/\w{1,40})?$"),
    in_words("ENTITY or ENTITY/FRAME"),
]
"""An entity's own frame, or ENTITY/FRAME."""
_Side = Annotated[float, Field(ge=0.001, le=3), NOT_A_FLAG]
Unit = Literal["m", "cm", "mm", "in"]


class Marker(Placement):
    """A printed square, placed by its centre: x to its right, y to its top, z out of its face."""

    id: Annotated[int, NOT_A_FLAG]
    size_m: Annotated[float, Field(ge=MARKER_SIDE_M[0], le=MARKER_SIDE_M[1]), NOT_A_FLAG]
    """The side of the black square, without the white margin."""
    dictionary: str = "DICT_4X4_50"
    """One of OpenCV's, such as DICT_5X5_100 or DICT_APRILTAG_36H11."""

    @field_validator("dictionary")
    @classmethod
    def _is_known(cls, spelling: str) -> str:
        # Imported late, so that a profile without markers loads without OpenCV.
        from twinloop_types.markers import dictionary_name

        return dictionary_name(spelling)

    @model_validator(mode="after")
    def _is_in_its_dictionary(self) -> Self:
        from twinloop_types.markers import check_id

        check_id(self.dictionary, self.id)
        return self

    @property
    def printed(self) -> PrintedMarker:
        return PrintedMarker(
            dictionary=self.dictionary, id=self.id, size_m=self.size_m, pose=self.pose
        )


def _distinct(markers: tuple[Marker, ...]) -> tuple[Marker, ...]:
    codes = [(marker.dictionary, marker.id) for marker in markers]
    if twice := [code for code in codes if codes.count(code) > 1]:
        raise ValueError(f"it has id {twice[0][1]} twice; print a different one for each")
    return markers


Markers = Annotated[tuple[Marker, ...], Field(max_length=MAX_MARKERS), AfterValidator(_distinct)]


class CylinderSpec(Section):
    diameter_m: _Side
    height_m: _Side


class Obstacle(Placement):
    """A box or a cylinder, placed by its centre; or a mesh, placed by its own frame."""

    size_m: tuple[Positive, Positive, Positive] | None = None
    cylinder: CylinderSpec | None = None
    """Along its own z."""
    mesh: Path | None = None
    """From the profile's folder."""
    unit: Unit | None = None

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if sum(each is not None for each in (self.size_m, self.cylinder, self.mesh)) != 1:
            raise ValueError("give it one of size_m, cylinder and mesh")
        return self


class StartSpec(Section):
    """Where an entity's origin is, with its z up. For a rope: its tip, and where that points."""

    x_m: Span | None = None
    y_m: Span | None = None
    z_m: Span | None = None
    """Left out, it rests on the table."""
    yaw_rad: Span = (0.0, 0.0)
    frame: FrameName | None = None
    """In place of the rest: it stands at this frame of another entity."""
    inside: EntityName | None = None
    """In place of the rest: it is dropped into this container, and lies as it falls."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.inside:
            if self.frame or self.x_m or self.y_m or self.z_m or any(self.yaw_rad):
                raise ValueError("a part that is dropped lies as it falls; give only `inside`")
            return self
        if self.frame and (self.x_m or self.y_m or self.z_m or any(self.yaw_rad)):
            raise ValueError("give either `frame`, or x_m and y_m")
        if not (self.frame or (self.x_m and self.y_m)):
            raise ValueError("give x_m and y_m, or `frame`, or `inside`")
        return self

    @property
    def varies(self) -> bool:
        spans = self.x_m, self.y_m, self.z_m, self.yaw_rad
        return bool(self.inside) or any(span[0] < span[1] for span in spans if span)

    @property
    def holder(self) -> str | None:
        """The entity that it starts in."""
        return self.inside or (self.frame and self.frame.partition("/")[0])


class ToldWithin(Section):
    position_m: NonNegative = Field(le=0.05)
    angle_rad: NonNegative = Field(le=0.5)


class EntitySpec(Section):
    """One of `mesh`, `box_m` and `cylinder` gives its shape. The entity `rope` has only a start."""

    mesh: Path | None = None
    """From the folder of the pack or the profile. Its own frame is the entity's."""
    unit: Unit | None = None
    """Needed with a mesh whose format has none."""
    box_m: tuple[_Side, _Side, _Side] | None = None
    """About its centre."""
    cylinder: CylinderSpec | None = None
    """Upright, about its centre."""
    color: Color = "#8A8F98"
    fixed: bool = False
    mass_kg: PositiveSpan | None = None
    """Needed for a loose part."""
    friction: PositiveSpan = (0.3, 0.6)
    """Against other entities. Of two frictions, the greater holds."""
    start: StartSpec
    told_within: ToldWithin | None = None
    """The skill is told the pose, wrong by up to this. Without it, only the cameras can find it."""
    frames: dict[
        Annotated[str, Field(pattern=r"^\w{1,40}$"), in_words("up to 40 letters, digits and _")],
        Placement,
    ] = Field(default_factory=dict, max_length=256)
    markers: Markers = ()
    """Printed on it, in its frame."""
    cluttered: bool | None = None
    """It may lie any way, and touch or be hidden by other things."""
    proposer: str | None = None
    """An entry point of `twinloop.proposers`: a segmenter or a pose estimator of your own."""

    @field_validator("proposer")
    @classmethod
    def _is_offered(cls, name: str | None) -> str | None:
        return name and offer("proposers", name).point.name


def _consistent(specs: dict[str, EntitySpec]) -> dict[str, EntitySpec]:
    for name, spec in specs.items():
        shapes = [each for each in (spec.mesh, spec.box_m, spec.cylinder) if each]
        if name in (TOOL, TABLE, ROBOT, ANCHOR):
            raise ValueError(f"{name} is a name that every cell has; choose another")
        for key, (least, most) in _LIMITS.items():
            span = getattr(spec, key, None) or getattr(spec.start, key, None)
            if span and not least <= span[0] <= span[1] <= most:
                raise ValueError(f"keep {key} of {name} from {least:g} to {most:g}; check its unit")
        if name == ROPE:
            if spec.model_fields_set != {"start"} or spec.start.holder or spec.start.z_m:
                raise ValueError(
                    "the rope is one of cell.rope, and lies on the table; give it only a start, "
                    "with x_m, y_m and yaw_rad"
                )
        elif len(shapes) != 1:
            raise ValueError(f"give {name} one of mesh, box_m and cylinder")
        elif spec.unit and not spec.mesh:
            raise ValueError(f"{name} has a unit and no mesh; its sizes are in metres")
        elif not (spec.fixed or spec.mass_kg):
            raise ValueError(f"give {name} a mass_kg, or `fixed: true`")
        elif spec.start.inside and (spec.fixed or spec.told_within):
            raise ValueError(f"{name} is dropped, so take `fixed` and told_within off it")
        elif spec.fixed and (spec.proposer or spec.cluttered):
            raise ValueError(f"{name} is fixed, and `cluttered` and `proposer` are for loose parts")
    order = holders_first(specs)
    for name, spec in specs.items():
        if (holder := spec.start.holder) and specs[holder].start.inside:
            raise ValueError(f"{name} starts in {holder}, which is dropped; stand it elsewhere")
        if spec.start.inside and not specs[spec.start.inside].fixed:
            raise ValueError(f"{name} is dropped into {holder}; give that `fixed: true`")
    if sum(bool(each.start.inside) for each in specs.values()) > MAX_DROPPED:
        raise ValueError(f"at most {MAX_DROPPED} parts may start `inside` something")
    return {name: specs[name] for name in order}


def holders_first(specs: Mapping[str, EntitySpec]) -> list[str]:
    """The names as they are written, but each after the entity that it starts in."""
    order: list[str] = []
    for name in specs:
        chain = [name]
        while frame := specs[chain[-1]].start.frame or specs[chain[-1]].start.inside:
            if cause := unknown_frame(frame, specs):
                raise ValueError(f"{chain[-1]} starts in {frame}, and {cause}")
            if (holder := frame.partition("/")[0]) in chain:
                raise ValueError(f"{holder} starts in itself; stand one of them on the table")
            chain.append(holder)
        order += [each for each in reversed(chain) if each not in order]
    return order


def unknown_frame(frame: str, specs: Mapping[str, EntitySpec]) -> str | None:
    """Why ENTITY or ENTITY/FRAME names nothing rigid."""
    name, _, part = frame.partition("/")
    if name not in specs or name == ROPE:
        rigid = ", ".join(each for each in specs if each != ROPE) or "none"
        return f"there is no rigid entity {name!r:.60}; declare it, or use one of: {rigid}"
    if part and part not in specs[name].frames:
        return f"{name} has no frame {part!r}; it has: {', '.join(specs[name].frames) or 'none'}"
    return None


def interchangeable(frame: str, specs: Mapping[str, EntitySpec]) -> str | None:
    """Why no camera could tell which part that is."""
    own = specs[name := frame.partition("/")[0]]
    shape = own.model_dump(include=(keys := {"mesh", "unit", "box_m", "cylinder"}))
    for other, spec in specs.items():
        dropped = own.start.inside and spec.start.inside
        if dropped and other != name and spec.model_dump(include=keys) == shape:
            return (
                f"{name} and {other} are alike and are both dropped, so neither can be asked for "
                "by name; use `out_of`, `emptied`, and a `place` with no entity"
            )
    return None


Entities = Annotated[
    dict[EntityName, EntitySpec], Field(max_length=MAX_ENTITIES), AfterValidator(_consistent)
]
