"""A policy as a pack declares it: where its actions come from, and what its numbers mean."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from hardware_profiles.documents import NOT_A_FLAG, Section
from hardware_profiles.schema.entities import EntityName, FrameName
from hardware_profiles.schema.values import Number, Positive, Rate

PROMPT = "prompt"
MAX_CHANNELS, MAX_SIDE_PX = 64, 2048

Key = Annotated[str, Field(min_length=1, max_length=200)]
_Side = Annotated[int, Field(ge=8, le=MAX_SIDE_PX), NOT_A_FLAG]
_Unit = Annotated[str, BeforeValidator(lambda given: "1" if given == 1 else given)]
_Seconds = Annotated[float, Field(ge=0, le=600), NOT_A_FLAG]
Form = Literal["quat_xyzw", "quat_wxyz", "rotation_vector", "rpy", "matrix_6d"]


class Channel(Section):
    """A run of values in a policy's input or output. It sees (value - mean) / std."""

    name: str
    size: Annotated[int, Field(ge=1), NOT_A_FLAG] | None = None
    unit: _Unit | None = None
    frame: FrameName | str | None = None
    mean: Number | tuple[Number, ...] | None = None
    std: Positive | tuple[Positive, ...] | None = None
    key: Key | None = None
    """The policy's own name for it. Observations that share one are joined, in order."""
    joints: tuple[str, ...] | None = Field(default=None, max_length=64)
    """Their order, if it is not the profile's."""
    relative: Literal["observed", "previous"] | None = None
    form: Form | None = None
    entity: EntityName | None = None
    camera: str | None = None
    size_px: tuple[_Side, _Side] | None = None
    """Width and height."""
    fit: Literal["pad", "crop", "stretch"] | None = None

    @model_validator(mode="after")
    def _is_normalized_whole(self) -> Self:
        if (self.mean is None) != (self.std is None):
            raise ValueError("half of its normalization is missing; give both mean and std")
        if self.size and any(
            isinstance(each, tuple) and len(each) != self.size for each in (self.mean, self.std)
        ):
            raise ValueError(f"mean and std must each be one number, or a list of {self.size}")
        return self

    @property
    def its_key(self) -> str:
        return self.key or self.name


def _is_content(path: str) -> str:
    if path.startswith("evidence/"):
        raise ValueError("the pack hash leaves out evidence/; keep the weights elsewhere")
    return path


_PATH = r"^(\w[\w.-]*/)*\w[\w.-]*\."
WeightsFile = Annotated[
    str, Field(pattern=_PATH + "safetensors$", max_length=200), AfterValidator(_is_content)
]
_ModelFile = Annotated[
    str, Field(pattern=_PATH + "(onnx|safetensors)$", max_length=200), AfterValidator(_is_content)
]


class Policy(Section):
    weights: _ModelFile | None = None
    """A file in the pack."""
    protocol: Literal["openpi"] | None = None
    """Of a server, whose address only the site can give."""
    observation: tuple[Channel, ...] = Field(min_length=1, max_length=MAX_CHANNELS)
    action: tuple[Channel, ...] = Field(min_length=1, max_length=MAX_CHANNELS)
    rate_hz: Rate
    prompt: Annotated[str, Field(max_length=4000)] | None = None
    action_key: Key = "actions"
    latency_s: _Seconds | None = None
    """What an inference takes in a simulated trial."""
    timeout_s: Annotated[_Seconds, Field(gt=0)] = 5.0
    replan_s: _Seconds | None = None
    """The longest between two observations. Left out, each chunk runs nearly to its end."""
    max_jump_rad: Positive = 0.25
    """Between one row and the next, beyond what a joint could do in that time."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.weights) == bool(self.protocol):
            raise ValueError("give either `weights`, or `protocol` for a server")
        is_bare = self.weights and self.weights.endswith(".safetensors")
        for each in (*self.observation, *self.action) if is_bare else ():
            if missing := [key for key in ("size", "mean") if getattr(each, key) is None]:
                raise ValueError(
                    f"{each.name:.60} has no {missing[0]}. Bare layers know nothing of their "
                    "normalization, so give each channel its size, mean and std"
                )
        return self

    @property
    def cameras(self) -> set[str]:
        return {each.camera for each in self.observation if each.camera}

    @property
    def simulated_latency_s(self) -> float:
        return min(0.5 / self.rate_hz, 0.1) if self.latency_s is None else self.latency_s
