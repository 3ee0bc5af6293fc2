"""What surrounds the robot. Positions are in the cell's frame, whose z is up."""

import math
from typing import TYPE_CHECKING, Annotated, Literal, Self, get_args

import numpy as np
from pydantic import Field, create_model, model_validator

from hardware_profiles.documents import NOT_A_FLAG, Section
from hardware_profiles.schema.entities import Entities, Obstacle
from hardware_profiles.schema.equipment import Equipment
from hardware_profiles.schema.values import (
    Color,
    NonNegative,
    Number,
    Placement,
    Positive,
    PositiveRange,
    Range,
    Vector,
    declared,
    in_words,
)
from twinloop_io.plug_ins import shipped
from twinloop_types.entities import ANCHOR, ROPE
from twinloop_types.geometry import Array, Mask, Pose

MAX_OBJECTS = 8
BOX_SIDE_M = (0.01, 1.0)
ROPE_COLOR = "#E8581C"

EvidenceLevel = Literal["none", "simulation", "hil", "hardware"]
"""From the weakest to the strongest."""

_BoxSide = Annotated[float, Field(ge=BOX_SIDE_M[0], le=BOX_SIDE_M[1]), NOT_A_FLAG]
_Slope = Annotated[float, Field(ge=-0.05, le=0.05), NOT_A_FLAG]
_TopicWord = Annotated[
    str,
    Field(pattern=r"^[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*$", max_length=60),
    in_words("up to 60 letters, digits and single _, starting with a letter"),
]


TablePattern = Literal["wood", "checks", "cutting_mat", "stains", "speckle", "plain"]
_Share = Annotated[float, Field(ge=0, le=0.9), NOT_A_FLAG]


def rgb_of(color: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(color[1:])
    return red, green, blue


class Decor(Section):
    """What the plant's cameras see, drawn anew for each seed. Only the plant reads this."""

    tables: tuple[TablePattern, ...] = Field(get_args(TablePattern)[:-1], min_length=1)
    rope_colors: tuple[Color, ...] = ()
    """Seeds take them in turn. With none, the rope has `rope.color`."""
    flat_clutter: Annotated[int, Field(ge=0, le=100), NOT_A_FLAG] = 14
    """How many papers, strips of tape and pen strokes lie about, under the rope too."""
    raised_clutter: Annotated[int, Field(ge=0, le=20), NOT_A_FLAG] = 5
    """How many pens, blocks and lids lie about, clear of what the task needs."""
    shadow: _Share = 0.5
    """A cast shadow takes from half of this share of the light, to all of it."""
    gloss: _Share = 0.5
    """A highlight adds from half of this share of white, to all of it."""


SEGMENTS = 25


class RopeClass(Section):
    color: Color | None = None
    """A hint: perception tries this colour first, and otherwise learns the rope's look."""
    length_m: PositiveRange = (0.4, 0.6)
    diameter_m: PositiveRange = (0.005, 0.008)
    modulus_pa: PositiveRange = (1e6, 20e6)
    density_kg_m3: PositiveRange = (600.0, 850.0)
    pad_friction: PositiveRange = (0.5, 1.2)
    max_tension_n: Positive = 2.0
    """Up to which the simulation is valid."""
    segments: Annotated[int, Field(ge=8, le=100), NOT_A_FLAG] = SEGMENTS
    twists: bool = False
    axial_stiffness_n: Positive | None = None
    """Tension over strain. With it the rope stretches, and twists too."""

    @property
    def rgb(self) -> tuple[int, int, int]:
        """To draw it in."""
        return rgb_of(self.color or ROPE_COLOR)

    def may_fill(self, gap_m: float) -> bool:
        """Whether fingers so far apart may have hold of one. They may if the gap is unknown."""
        return not (gap_m < self.diameter_m[0] / 2 or gap_m > 1.5 * self.diameter_m[1])


class Anchor(Section):
    """A swivel in the table, to which the rope's far end can be tied."""

    position_m: Vector | None = None
    """Left out while no rope is tied to it."""
    stiffness_n_m: PositiveRange
    """Of the tie and the rope together."""
    max_tension_n: Positive
    """For a straight pull against the anchor, in place of the rope's."""


class BoxObject(Section):
    """A loose box that the camera looks for."""

    size_m: tuple[_BoxSide, _BoxSide, _BoxSide]
    near_m: Vector | None = None
    """About where it starts, which tells it from others of its size."""


class Tool(Placement):
    """The tool's frame, from the model's tool site, and what it carries there."""

    payload_kg: NonNegative = 0.0
    extension_m: Annotated[float, Field(ge=-0.05, le=0.05), NOT_A_FLAG] | None = None
    """How much further from the flange the whole hand stands than the model says."""


class Cell(Section):
    confirmed: bool = False
    """The site has checked this geometry against the real cell."""
    evidence: EvidenceLevel | None = None
    """The least that a skill must have to run. Unset, it is hardware, or none with the plant."""
    frame: str | None = None
    """The cell's frame. Needed only if `base_pose` sets it apart from the arm's base frame."""
    base_pose: Placement = Placement()
    tool: Tool = Tool()
    table_height_m: Number
    """At the middle of the work area."""
    table_slope: tuple[_Slope, _Slope] | None = None
    """Its rise for each metre along x, and along y."""
    table_within_m: Annotated[float, Field(ge=0.0005, le=0.05), NOT_A_FLAG] = 0.01
    """How much sooner or later than declared the fingertips may meet it, whatever the cause."""
    work_x_m: Range
    work_y_m: Range
    obstacles: dict[str, Obstacle] = Field(default_factory=dict, max_length=100)
    objects: dict[_TopicWord, BoxObject] = Field(default_factory=dict, max_length=MAX_OBJECTS)
    """By name. Each one's pose is published on twinloop/objects/NAME."""
    entities: Entities = Field(default_factory=dict)
    """Parts and fixtures that stand in the cell whatever the skill."""
    maybe_anchor: Anchor | None = Field(None, alias="anchor")
    rope: RopeClass = RopeClass()
    decor: Decor | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for section in self.equipment:
            section.check(self)
        if ROPE in self.entities:
            raise ValueError("entities has a rope, which only a pack's scene lays; remove it")
        if self.frame is None and any((*self.base_pose.position_m, *self.base_pose.rpy_rad)):
            raise ValueError("base_pose moves the base out of the cell's frame; name it in `frame`")
        return self

    @property
    def anchor(self) -> Anchor:
        return declared(self.maybe_anchor, "cell.anchor")

    @property
    def equipment(self) -> list[Equipment]:
        return [section for key in EQUIPMENT if (section := getattr(self, key))]

    @property
    def datum(self) -> str | None:
        """The fixture that `twinloop/fixture` places, and that the camera is registered on."""
        return next((each.ENTITY for each in self.equipment if each.DATUM), None)

    @property
    def middle_m(self) -> Array:
        """Of the work area, on the table."""
        return np.append(np.mean([self.work_x_m, self.work_y_m], axis=1), self.table_height_m)

    def tilted(self, slope: Array) -> Pose:
        """What takes a level table, and all that stands on it, to one of that slope."""
        turn = Pose.from_rpy((0, 0, 0), (math.atan(slope[1]), -math.atan(slope[0]), 0)).rotation
        return Pose(self.middle_m - turn @ self.middle_m, turn)

    @property
    def slope(self) -> Array:
        return np.array(self.table_slope or (0.0, 0.0))

    def has(self, name: str) -> bool:
        """Whether a section or an entity of this name is declared."""
        sections = {key: getattr(self, key) for key in EQUIPMENT} | {ANCHOR: self.maybe_anchor}
        return bool(sections.get(name)) or name in self.entities

    def in_work_area(self, points_m: Array) -> Mask:
        low, high = np.transpose([self.work_x_m, self.work_y_m])
        return ((points_m[:, :2] >= low) & (points_m[:, :2] <= high)).all(axis=1)


EQUIPMENT: dict[str, type[Equipment]] = {
    key: each.load(Equipment) for key, each in shipped("equipment").items()
}
"""The further sections of a cell, by key."""

if not TYPE_CHECKING:
    Cell = create_model(
        "Cell", __base__=Cell, **{key: (kind | None, None) for key, kind in EQUIPMENT.items()}
    )
