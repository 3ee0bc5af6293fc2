"""A camera: fixed or carried by a link, and RGB-D or colour alone."""

from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from hardware_profiles.documents import NOT_A_FLAG, Section
from hardware_profiles.schema.sensor import Sensor
from hardware_profiles.schema.values import (
    NonNegative,
    Number,
    Placement,
    Positive,
    PositiveRange,
    Range,
    Topic,
    in_words,
)
from twinloop_types.images import MAIN_CAMERA, Intrinsics

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CLOUD = "sensor_msgs/msg/PointCloud2"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"

_COMPRESSED_NAMES = ("/compressed", "/compressedDepth")
_Share = Annotated[float, Field(ge=0, le=1), NOT_A_FLAG]
_Pixels = Annotated[float, Field(ge=0, le=50), NOT_A_FLAG]
_Scale = Annotated[float, Field(ge=0.9, le=1.1), NOT_A_FLAG]
_Warp = Annotated[float, Field(ge=-0.1, le=0.1), NOT_A_FLAG]
_WarpRow = Annotated[tuple[_Warp, ...], Field(min_length=2, max_length=33)]
_MOST_DELAY_S = 2.0
_Side = Annotated[float, Field(ge=0, le=0.5), NOT_A_FLAG]
_HOUSING_M = (0.09, 0.03, 0.03)

MOST_CAMERAS = 8
CameraName = Annotated[
    str,
    Field(pattern=r"^[a-z][a-z0-9_]*$", max_length=32),
    in_words("a name of at most 32 small letters, digits and _, that begins with a letter"),
]


def camera_key(name: str) -> str:
    """The section of a profile that declares the camera of this name."""
    return "camera" if name == MAIN_CAMERA else f"cameras.{name}"


def in_camera(name: str, values: dict[str, Any]) -> dict[str, Any]:
    """A profile's content that sets these values of the camera of this name."""
    return {"camera": values} if name == MAIN_CAMERA else {"cameras": {name: values}}


class CameraCalibration(Section):
    """Of the images as they are on the topics."""

    width_px: int = Field(ge=16, le=4096)
    height_px: int = Field(ge=16, le=4096)
    fx_px: Positive
    fy_px: Positive
    cx_px: Number
    cy_px: Number
    distortion_model: str = "plumb_bob"
    """plumb_bob, rational_polynomial or equidistant."""
    distortion: tuple[Number, ...] = ()

    @model_validator(mode="after")
    def _is_a_camera(self) -> Self:
        _intrinsics(self).check()
        return self


@lru_cache(maxsize=2 * MOST_CAMERAS)
def _intrinsics(calibration: CameraCalibration) -> Intrinsics:
    """Kept, because a distorted lens builds a table."""
    return Intrinsics(**calibration.model_dump())


class CameraArtefacts(Section):
    """What the plant's camera gets wrong. Only the plant reads this."""

    color_noise: Annotated[float, Field(ge=0, le=25), NOT_A_FLAG] = 4.0
    """Standard deviation, in 8-bit levels."""
    blur_px: _Pixels = 0.0
    """Standard deviation of the colour image's blur."""
    gain: PositiveRange = (1.0, 1.0)
    """The scene's brightness is drawn from this range."""
    tint: _Share = 0.0
    """Each colour channel is off by up to this share."""
    gradient: _Share = 0.0
    """One corner of the image is this share brighter, and the opposite one as much darker."""
    flicker: _Share = 0.0
    """Each frame's brightness is off by up to this share."""
    depth_noise_grain_px: _Pixels = 0.0
    """How far depth noise is smoothed over. At 0 each pixel's is its own."""
    hole_share: _Share = 0.01
    """Of pixels, singly, that have no depth."""
    patch_share: _Share = 0.0
    """Of pixels that have no depth in patches."""
    patch_px: Annotated[float, Field(ge=2, le=100), NOT_A_FLAG] = 8.0
    """About how wide a patch is."""
    stereo_baseline_m: Annotated[float, Field(ge=0, le=0.5), NOT_A_FLAG] = 0.0
    """What a second lens this far to the right cannot see has no depth."""
    edge_hole_share: _Share = 0.0
    """Of pixels at a depth edge that have no depth."""
    flying_share: _Share = 0.0
    """Of pixels at a depth edge that lie anywhere between the near side and the far."""
    delay_s: Range = (0.03, 0.08)
    """Each frame's is drawn from this range."""
    overtaking: bool = False
    """Whether a frame with a short delay may arrive before an earlier one."""
    dropout_share: Annotated[float, Field(ge=0, le=0.9), NOT_A_FLAG] = 0.0
    """Of frames that never arrive."""
    dropout_frames: int = Field(default=1, ge=1, le=1000)
    """How many are lost in a row."""

    @model_validator(mode="after")
    def _delay_is_bounded(self) -> Self:
        if not 0 <= self.delay_s[0] <= self.delay_s[1] <= _MOST_DELAY_S:
            raise ValueError(f"delay_s is {list(self.delay_s)}; keep it in 0 to {_MOST_DELAY_S:g}")
        return self


class Camera(Sensor):
    link: str | None = Field(None, min_length=1, max_length=200)
    """The body or site of the robot's model that carries it. Without one it is fixed."""
    optical_pose: Placement
    """In the link's frame, or else the cell's. It looks along z, with y down the image."""
    pose_sigma_m: Annotated[float, Field(gt=0, le=0.05), NOT_A_FLAG] | None = None
    pose_sigma_rad: Annotated[float, Field(gt=0, le=0.1), NOT_A_FLAG] | None = None
    """How well optical_pose is known, on each axis. Otherwise 5 mm and half a degree."""
    delay_s: Annotated[float, Field(ge=-_MOST_DELAY_S, le=_MOST_DELAY_S), NOT_A_FLAG] | None = None
    """A frame's stamp is this much later than its exposure, by the joint states' clock."""
    delay_sigma_s: Annotated[float, Field(gt=0, le=0.1), NOT_A_FLAG] | None = None
    housing_m: tuple[_Side, _Side, _Side] | None = None
    """The width, height and depth of a carried camera's body. Zeros if the model has that."""
    calibration: CameraCalibration
    focal_scale: _Scale | None = None
    """The true focal length is this many times the one in `calibration`."""
    depth_scale: _Scale | None = None
    """Depth reads this many times too far."""
    depth_warp_at_1m_m: tuple[_WarpRow, ...] | None = Field(None, min_length=2, max_length=33)
    """How much further still it reads at 1 m: rows of an even grid, from corner to corner."""
    depth_noise_at_1m_m: NonNegative = 0.0
    """Needed if it has depth."""
    color_topic: Topic | None = None
    """Optional beside a cloud or a mask."""
    color_transport: Literal["raw", "compressed"] = "raw"
    depth_topic: Topic | None = None
    """Aligned to colour. With neither this nor cloud_topic, it gives colour alone."""
    depth_transport: Literal["raw", "compressedDepth"] = "raw"
    cloud_topic: Topic | None = None
    """A PointCloud2 in `frame`."""
    info_topic: Topic | None = None
    """Must agree with `calibration`. Without it nothing checks that."""
    rectified: bool = False
    """The images are undistorted already, so camera_info's P describes them."""
    mask_topic: Topic | None = None
    """The rope, from your own segmentation, with the stamp of the image that it is of."""
    mask_transport: Literal["raw", "compressed"] = "raw"
    mask_latency_s: Annotated[float, Field(gt=0, le=_MOST_DELAY_S), NOT_A_FLAG] = 0.5
    """From an image's arrival to its mask's."""
    artefacts: CameraArtefacts = CameraArtefacts()

    @model_validator(mode="after")
    def _makes_frames(self) -> Self:
        if self.depth_topic and self.cloud_topic:
            raise ValueError(
                "give one of depth_topic and cloud_topic; null removes an inherited one"
            )
        if not (self.has_depth or self.color_topic):
            raise ValueError("it sends no image; add color_topic, depth_topic or cloud_topic")
        if self.has_depth and "depth_noise_at_1m_m" not in self.model_fields_set:
            raise ValueError("it has depth; add depth_noise_at_1m_m, such as 0.002")
        if self.housing_m and not self.link:
            raise ValueError("housing_m is for a carried camera; add `link`, or remove it")
        if self.depth_topic and not (self.color_topic or self.mask_topic):
            raise ValueError("depth alone does not show the rope; add color_topic or mask_topic")
        if len(set(self.topics.values())) < len(self.topics):
            raise ValueError("two of its topics have the same name; give each its own")
        for part, topic in self.topics.items():
            if topic.endswith(_COMPRESSED_NAMES) and self.message_types[part] == IMAGE:
                transport = "compressedDepth" if part == "depth" else "compressed"
                raise ValueError(f"{topic} is compressed; set {part}_transport to {transport}")
        if len({len(row) for row in self.depth_warp_at_1m_m or ()}) > 1:
            raise ValueError("the rows of depth_warp_at_1m_m differ in length; give a whole grid")
        lens = self.intrinsics
        if self.rectified and (lens.distortion or lens.distortion_model != "plumb_bob"):
            raise ValueError(
                "rectified images have no distortion; remove it from `calibration`, and take "
                "the other values from camera_info's P"
            )
        return self

    @property
    def has_depth(self) -> bool:
        return bool(self.depth_topic or self.cloud_topic)

    @property
    def leading_topic(self) -> str:
        """The one that paces its frames."""
        return self.depth_topic or self.cloud_topic or self.color_topic or ""

    @property
    def is_fixed_rgbd(self) -> bool:
        """Only such a camera registers itself, and watches the whole cell."""
        return self.has_depth and not self.link

    @property
    def housing_size_m(self) -> tuple[float, float, float]:
        return self.housing_m or _HOUSING_M

    @property
    def intrinsics(self) -> Intrinsics:
        return _intrinsics(self.calibration)

    @property
    def topics(self) -> dict[str, str]:
        """Those that are declared, by part: color, depth, cloud, info or mask."""
        names = {key: name for key, name in self if key.endswith("_topic") and name}
        return {key.removesuffix("_topic"): name for key, name in names.items()}

    @property
    def message_types(self) -> dict[str, str]:
        """Of each declared part."""
        images = {
            part: IMAGE if getattr(self, f"{part}_transport") == "raw" else COMPRESSED_IMAGE
            for part in ("color", "depth", "mask")
        }
        types = images | {"cloud": CLOUD, "info": CAMERA_INFO}
        return {part: types[part] for part in self.topics}
