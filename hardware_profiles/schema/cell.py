"""What surrounds the robot. Positions are in the cell's frame, whose z is up."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from hardware_profiles.documents import NOT_A_FLAG, Section
from hardware_profiles.schema.values import (
    NonNegative,
    Number,
    Placement,
    Positive,
    PositiveRange,
    Range,
    Vector,
    declared,
)
from twinloop_types.geometry import Array, Mask, Pose
from twinloop_types.layout import Layout

MAX_MARKERS = 16
MAX_OBJECTS = 8
MAX_CLIPS = 8
BOX_SIDE_M = (0.01, 1.0)
MARKER_SIDE_M = (0.005, 1.0)

EvidenceLevel = Literal["none", "simulation", "hil", "hardware"]
"""From the weakest to the strongest."""

_BoxSide = Annotated[float, Field(ge=BOX_SIDE_M[0], le=BOX_SIDE_M[1]), NOT_A_FLAG]
_TopicWord = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*$", max_length=60)]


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


class Eyelet(Section):
    """A ring on a post. Its frame is at the bore's centre, x along the threading, z up."""

    position_m: Vector
    yaw_rad: Number
    bore_m: PositiveRange
    wire_radius_m: Positive
    markers: tuple[Marker, ...] | None = Field(None, max_length=MAX_MARKERS)
    """Fixed to the eyelet, in its frame. With them, the camera finds where it stands."""

    @model_validator(mode="after")
    def _has_distinct_markers(self) -> Self:
        codes = [(marker.dictionary, marker.id) for marker in self.markers or ()]
        if twice := [code for code in codes if codes.count(code) > 1]:
            raise ValueError(f"markers has id {twice[0][1]} twice; print a different one for each")
        return self

    @property
    def pose(self) -> Pose:
        return Pose.from_rpy(self.position_m, (0.0, 0.0, self.yaw_rad))

    @property
    def nominal_radius_m(self) -> float:
        return sum(self.bore_m) / 4


class RopeClass(Section):
    color: str = Field(default="#E8581C", pattern=r"^#[0-9A-Fa-f]{6}$")
    length_m: PositiveRange = (0.4, 0.6)
    diameter_m: PositiveRange = (0.005, 0.008)
    modulus_pa: PositiveRange = (1e6, 20e6)
    density_kg_m3: PositiveRange = (600.0, 850.0)
    pad_friction: PositiveRange = (0.5, 1.2)
    max_tension_n: Positive = 2.0
    """Up to which the simulation is valid."""

    @property
    def rgb(self) -> tuple[int, int, int]:
        red, green, blue = bytes.fromhex(self.color[1:])
        return red, green, blue

    def may_fill(self, gap_m: float) -> bool:
        """Whether fingers so far apart may have hold of one. They may if the gap is unknown."""
        return not (gap_m < self.diameter_m[0] / 2 or gap_m > 1.5 * self.diameter_m[1])


class Clips(Section):
    """Open clips: two wire cheeks on the table, with the slot between them."""

    count: Annotated[int, Field(ge=1, le=MAX_CLIPS), NOT_A_FLAG] = 3
    """The most that stand on the table at once."""
    slot_m: Positive
    length_m: Positive
    """Of a cheek, along the rope."""
    height_m: Positive
    wire_radius_m: Positive
    places: tuple[Placement, ...] = ()
    """In the order of routing: on the table, x along the rope. Empty while they are put away."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(self.places) > self.count:
            raise ValueError(f"places has {len(self.places)} entries; raise count to match")
        if min(self.length_m, self.height_m) <= 2 * self.wire_radius_m:
            raise ValueError("length_m and height_m must be more than the wire's thickness")
        return self


class Anchor(Section):
    """A swivel in the table, to which the rope's far end can be tied."""

    position_m: Vector | None = None
    """Left out while no rope is tied to it."""
    stiffness_n_m: PositiveRange
    """Of the tie and the rope together."""
    max_tension_n: Positive
    """For a straight pull against the anchor, in place of the rope's."""


class ItemClass(Section):
    """The loose boxes and cups that may stand on the table, their sizes unknown."""

    box_m: PositiveRange
    """Each side."""
    cup_diameter_m: PositiveRange
    cup_height_m: PositiveRange
    mass_kg: PositiveRange
    pad_friction: PositiveRange


class Obstacle(Placement):
    """A box, placed by its centre."""

    size_m: tuple[Positive, Positive, Positive]


class BoxObject(Section):
    """A loose box that the camera looks for."""

    size_m: tuple[_BoxSide, _BoxSide, _BoxSide]
    near_m: Vector | None = None
    """About where it starts, which tells it from others of its size."""


class Tool(Placement):
    """The tool's frame, from the model's tool site, and what it carries there."""

    payload_kg: NonNegative = 0.0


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
    work_x_m: Range
    work_y_m: Range
    obstacles: dict[str, Obstacle] = Field(default_factory=dict, max_length=100)
    objects: dict[_TopicWord, BoxObject] = Field(default_factory=dict, max_length=MAX_OBJECTS)
    """By name. Each one's pose is published on twinloop/objects/NAME."""
    maybe_eyelet: Eyelet | None = Field(None, alias="eyelet")
    maybe_clips: Clips | None = Field(None, alias="clips")
    maybe_anchor: Anchor | None = Field(None, alias="anchor")
    maybe_items: ItemClass | None = Field(None, alias="items")
    rope: RopeClass = RopeClass()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if eyelet := self.maybe_eyelet:
            ring_m = eyelet.bore_m[1] / 2 + 2 * eyelet.wire_radius_m
            if eyelet.position_m[2] - ring_m < self.table_height_m:
                raise ValueError("the eyelet's ring reaches below the table; raise its position_m")
            for marker in eyelet.markers or ():
                if eyelet.position_m[2] + marker.position_m[2] < self.table_height_m - 1e-6:
                    raise ValueError(
                        f"marker {marker.id} is below the table; place it in the eyelet's frame"
                    )
        if self.frame is None and any((*self.base_pose.position_m, *self.base_pose.rpy_rad)):
            raise ValueError("base_pose moves the base out of the cell's frame; name it in `frame`")
        return self

    @property
    def eyelet(self) -> Eyelet:
        return declared(self.maybe_eyelet, "cell.eyelet")

    @property
    def clips(self) -> Clips:
        return declared(self.maybe_clips, "cell.clips")

    @property
    def anchor(self) -> Anchor:
        return declared(self.maybe_anchor, "cell.anchor")

    @property
    def items(self) -> ItemClass:
        return declared(self.maybe_items, "cell.items")

    @property
    def layout(self) -> Layout:
        """As declared, until another is announced."""
        tied = self.maybe_anchor and self.anchor.position_m
        return Layout(
            tuple(place.pose for place in self.clips.places) if self.maybe_clips else (),
            np.array(tied) if tied else None,
        )

    def check_layout(self, layout: Layout) -> None:
        most = self.clips.count if self.maybe_clips else 0
        if len(layout.clips) > most:
            raise ValueError(f"it has {len(layout.clips)} clips, and cell.clips allows {most}")
        if layout.anchor_m is not None and not self.maybe_anchor:
            raise ValueError("it has an anchor, and the profile has no cell.anchor")

    def in_work_area(self, points_m: Array) -> Mask:
        low, high = np.transpose([self.work_x_m, self.work_y_m])
        return ((points_m[:, :2] >= low) & (points_m[:, :2] <= high)).all(axis=1)
