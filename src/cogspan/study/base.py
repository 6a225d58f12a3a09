"""What the settings of every cohort, model and analysis have in common."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
    ValidationInfo,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

Effort = Literal["quick", "standard", "paper"]
Tier = Literal["visits", "gaps", "reserve", "lifestyle", "agers", "statistics"]
TIERS: tuple[Tier, ...] = ("visits", "gaps", "reserve", "lifestyle", "agers", "statistics")
POOLED = "pooled"


def _plain_name(name: str) -> str:
    if not 0 < len(name) <= 64 or not name[0].isalnum() or not all(c.isalnum() or c in "_-" for c in name):
        raise ValueError(
            f"'{name}' cannot be a name; use up to 64 letters, digits, '_' and '-', not starting with those two"
        )
    return name


def _beside_study_file(path: Path, info: ValidationInfo) -> Path:
    path = (info.context or {}).get("folder", Path()) / path
    if not path.is_file():
        raise ValueError(f"there is no file {path}; give its path relative to the study file")
    return path


def _as_written(path: Path, info: SerializationInfo) -> str:
    return Path(os.path.relpath(path, info.context["folder"])).as_posix() if info.context else str(path)


Name = Annotated[str, AfterValidator(_plain_name)]
"""Names become folders and columns, so they hold no dot and no slash."""

StudyPath = Annotated[Path, AfterValidator(_beside_study_file), PlainSerializer(_as_written, when_used="json")]
"""A file that the study file names. Its content, not its place, enters the fingerprint of the work."""


class Settings(BaseModel):
    """A section of the study file. The docstring under each field is its entry in the manual.

    A validator raises ValueError("the cause; the fix"), and the loader adds the file and line.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _note_valid_keys(cls, given: Any, info: ValidationInfo) -> Any:
        """Pydantic's error for an unknown key does not say which keys would have been valid."""
        if isinstance(given, dict) and info.context:
            valid = {field.alias or name for name, field in cls.model_fields.items()}
            for key in given.keys() - valid:
                info.context.setdefault("valid_keys", {}).setdefault(key, set()).update(valid)
        return given


@dataclass(frozen=True)
class Needs:
    """The inputs of a model or analysis. It is skipped in a cohort that lacks any but the optional ones."""

    variables: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    images: tuple[str, ...] = ()
    optional_images: tuple[str, ...] = ()


class MethodSettings(Settings):
    """A model or an analysis."""

    tier: ClassVar[Tier]

    name: SkipJsonSchema[str] = "score"
    """Its key in the study file, filled by the loader."""
    seed: int = Field(0, ge=0)
    """Default: the study's."""
    effort: Effort = "standard"
    """Default: the study's."""

    def needs(self) -> Needs:
        raise NotImplementedError

    def assumed(self) -> tuple[str, ...]:
        """The optional needs that the study file does not spell out, and that no cohort has to have."""
        return ()

    def yields(self) -> tuple[str, ...]:
        """The variables that later tiers may name: `name`, and `name.anything`."""
        return ()


class AnalysisSettings(MethodSettings):
    cohorts: list[str] | None = None
    """The cohorts to run on. Default: all that have the inputs."""
    pool: bool = False
    """Join those cohorts into one, named `pooled`."""


class FittedAnalysisSettings(AnalysisSettings):
    fit_on: list[str] | None = Field(None, min_length=1)
    """Fit on these cohorts together, and apply the fit to the others."""

    def needs_to_apply(self) -> Needs:
        """What a cohort must have for a fit from elsewhere to be applied to it."""
        return self.needs()

    @model_validator(mode="after")
    def _one_way_to_join(self) -> Self:
        if self.pool and self.fit_on:
            raise ValueError("`pool` and `fit_on` both say which cohorts to fit on; keep one of them")
        return self
