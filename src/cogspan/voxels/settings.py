"""The study file's keys for grey-matter maps and for the models that learn from them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from cogspan.study.base import Settings, StudyPath
from cogspan.voxels.sources import check_pattern, with_partner


def _one_file(path: Path) -> Path:
    if len(with_partner(path)) > 1:
        raise ValueError("a change to the other half of a .hdr/.img pair would go unnoticed; save it as .nii")
    return path


SingleFile = Annotated[StudyPath, AfterValidator(_one_file)]


class Recipe(Settings):
    """How an image becomes a map on the common grid."""

    voxel_size: float = Field(2.0, ge=1, le=12)
    """The side of a voxel of the common grid, in mm. Cohorts that share a model must agree on it."""
    smoothing: float = Field(0.0, ge=0, le=20)
    """Gaussian smoothing before resampling, as full width at half maximum in mm."""
    scale: float = Field(1.0, gt=0)
    """The stored value that stands for a voxel full of grey matter: 255 for maps saved as 0–255."""


class ImageSettings(Recipe):
    """A set of grey-matter maps in MNI space. A plain text stands for `path`."""

    path: str
    """Where the maps are: `mri/mwp1{participant}_{visit}.nii.gz`. `{visit}` is optional, either may occur more than
    once (as in BIDS), `*` stands for any text within a name, and `**` for any number of folders."""
    ids: str | None = None
    """For one 4D file: a text file with a line per volume, in order. A line holds the participant, or the participant,
    a comma or tab, and the visit."""
    id_pattern: str | None = None
    """What the lines of `ids` look like when they hold more than ids: `{participant}_struc_GM*`."""
    visit: str | None = None
    """The visit of every map, where people have several visits but only one was scanned."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @field_validator("path", "id_pattern")
    @classmethod
    def _known_placeholders(cls, pattern: str | None) -> str | None:
        return pattern and check_pattern(pattern)

    @model_validator(mode="after")
    def _one_source_of_ids(self) -> Self:
        if self.ids is None and "{participant}" not in self.path:
            raise ValueError(
                "nothing says whose each map is; put {participant} in the path, or name an `ids` list for a 4D file"
            )
        if self.ids is not None and any(mark in self.path for mark in "{*"):
            raise ValueError("`ids` lists the volumes of one 4D file; give that file's plain path, or remove `ids`")
        if self.visit is not None and "{visit}" in self.path + (self.id_pattern or ""):
            raise ValueError("`visit` and {visit} both say when a map was taken; keep one of them")
        if self.id_pattern is not None and (self.ids is None or "{participant}" not in self.id_pattern):
            raise ValueError("`id_pattern` reads the lines of `ids`; give `ids`, and put {participant} in the pattern")
        return self

    @property
    def recipe(self) -> Recipe:
        return Recipe(**{name: getattr(self, name) for name in Recipe.model_fields})


class PublishedWeights(Settings):
    """A linear voxel model from elsewhere: age = (Σ weight × (value − mean) / sd + intercept) / slope."""

    path: SingleFile
    """The weights: a NIfTI map in MNI space, or a CSV or MATLAB table of weight, x, y and z in mm."""
    intercept: float
    """Added to the weighted sum, in years."""
    slope: float = Field(1.0, gt=0)
    """The sum is divided by it, as in Boyle's scoring code."""
    mean: float = 0.0
    """The one mean that the authors subtract from every voxel: Boyle's is that of the whole training matrix."""
    sd: float = Field(1.0, gt=0)
    """The one standard deviation that the authors divide by."""


class VoxelSettings(Settings):
    """How a model with `images` learns from them."""

    mask: Literal["all", "mean"] = "all"
    """Keep the voxels above `threshold` in `all` training maps, or in their `mean`."""
    threshold: float = Field(0.2, ge=0)
    """The grey-matter density that the mask asks for."""
    draws: int | None = Field(None, ge=5, le=1000)
    """Sex-balanced draws of training people whose models are averaged. Default: by `effort`; the paper has 25."""
    draw_size: int = Field(500, ge=20)
    """People in a draw of the elastic net, at most."""
    atlas: SingleFile | None = None
    """A label image in MNI space that names the voxels in `voxel_weights`."""
    atlas_labels: StudyPath | None = None
    """A table of the atlas's label numbers and their names."""
    weights: PublishedWeights | None = None
    """Score with a published weight map, and train nothing."""

    @model_validator(mode="after")
    def _labels_need_an_atlas(self) -> Self:
        if self.atlas_labels and not self.atlas:
            raise ValueError("`atlas_labels` names the regions of an atlas; give `atlas` too")
        return self
