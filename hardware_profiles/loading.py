"""Finds a profile by shipped name or by path."""

from pathlib import Path

from hardware_profiles.documents import read_document
from hardware_profiles.schema import Profile
from twinloop_types.errors import InputError

SHIPPED_PROFILES = Path(__file__).parent / "shipped"
SHIPPED_MODELS = Path(__file__).parent / "models"


def load_profile(name_or_path: str) -> Profile:
    shipped = {path.stem: path for path in SHIPPED_PROFILES.glob("*.yaml")}
    path = shipped.get(name_or_path, Path(name_or_path))
    if path.name == name_or_path and not path.suffix and not path.exists():
        raise InputError(
            f"No profile {name_or_path!r}. "
            f"Give a YAML file, or one of: {', '.join(sorted(shipped))}."
        )
    profile = read_document(path, Profile)
    models = {model.stem: model for model in SHIPPED_MODELS.glob("*.xml")}
    model = models.get(str(profile.model), (path.parent / profile.model).absolute())
    if not model.is_file():
        raise InputError(
            f"{path}: model: there is no file {model}. "
            f"Give an MJCF file, or one of: {', '.join(sorted(models))}."
        )
    return profile.model_copy(update={"model": model})
