"""The whole study file."""

from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator
from pydantic.json_schema import SkipJsonSchema

from cogspan.agers.settings import AgersSettings
from cogspan.ages.settings import ModelSettings
from cogspan.cohorts.settings import CohortSettings
from cogspan.lifestyle.settings import LifestyleSettings
from cogspan.reserve.settings import ModerationSettings, ReserveSettings
from cogspan.statistics.settings import AssociationSettings, CorrelationSettings
from cogspan.study.base import Effort, MethodSettings, Name, Settings

Analysis = (
    ReserveSettings | LifestyleSettings | AgersSettings | CorrelationSettings | AssociationSettings | ModerationSettings
)


class RefreshSettings(Settings):
    """When `cogspan ui` starts a run by itself."""

    watch: bool = True
    """Run when a data file, an image or the study file changes."""
    settle_seconds: int = Field(30, ge=1)
    """How long the files must stay unchanged first, so that a copy under way is not read."""
    cron: str | None = None
    """Also run at these times, such as `0 2 * * *` for 02:00 every night. Restart `cogspan ui` after changing it."""
    timezone: str = "UTC"
    """The zone of `cron`, such as `Europe/Dublin`."""

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        try:
            ZoneInfo(zone)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"'{zone}' is not a time zone; use an IANA name such as Europe/Dublin") from None
        return zone


class ComputeSettings(Settings):
    """Where images, folds and permutations are worked on. No result depends on it."""

    workers: int | None = Field(None, ge=1, le=1024)
    """Local cores to use. Default: all."""
    dask: str | None = None
    """The address of a Dask scheduler whose workers take the place of local cores."""


class Study(Settings):
    """Paths are relative to the study file."""

    title: str = Field("", max_length=200)
    """The heading of the report."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Sets every fold, draw and permutation."""
    effort: Effort = "standard"
    """The search budgets: `quick` for a first look, `standard`, or `paper` for the published ones."""
    cohorts: dict[Name, CohortSettings] = Field(min_length=1)
    """The cohorts, by name."""
    models: dict[Name, ModelSettings] = {}
    """The brain and cognitive age models, by name."""
    analyses: dict[Name, Annotated[Analysis, Field(discriminator="kind")]] = {}
    """The analyses, by name."""
    keep_snapshots: int | None = Field(None, ge=1)
    """How many of the latest snapshots to keep. Default: all."""
    refresh: RefreshSettings = RefreshSettings()
    """When `cogspan ui` starts a run by itself."""
    compute: ComputeSettings = ComputeSettings()
    """Where the work is done."""
    file: SkipJsonSchema[Path] = Path("study.yaml")
    """Filled by the loader."""

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def methods(self) -> dict[str, MethodSettings]:
        return {**self.models, **self.analyses}

    def id_space(self, cohort: str) -> str:
        return self.cohorts[cohort].id_space or cohort

    def recorded(self) -> dict[str, Any]:
        """What a snapshot keeps: whatever decides a result, with no participant's id and no place on this disk."""
        ids = {"__all__": {"withdrawn", "reinstated"}}
        exclude = {"file": True, "compute": True, "refresh": True, "keep_snapshots": True, "cohorts": ids}
        return self.model_dump(mode="json", by_alias=True, exclude=exclude, context={"folder": self.folder})  # type: ignore[arg-type]
