"""The study file's keys for an age model."""

from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from cogspan.study.base import MethodSettings, Needs, StudyPath, Tier
from cogspan.study.repeats import refuse_repeats
from cogspan.voxels.settings import VoxelSettings

Correction = Literal["linear", "quadratic", "rescale", "none"]

COMPANIONS = ("gap", "predicted_age", "age", "z", "percentile", "rate", "rate_se")
_USED_AFTER_TRAINING = {
    "name",
    "train_on",
    "adapt_to",
    "permutations",
    "min_matched",
    "contributions",
    "rescan_window",
    "pinned",
    "imported",
}


class ModelSettings(MethodSettings):
    """Predicts age from brain or cognitive measures. Its name, as a variable, is the corrected gap."""

    tier: ClassVar[Tier] = "gaps"

    kind: Literal["brain", "cognitive"]
    """Whether the gap is a brain age gap or a cognitive age gap."""
    features: list[str] = Field([])
    """The feature sets to learn from."""
    images: str | None = None
    """The image set to learn from, in place of `features`."""
    column: str | None = None
    """A variable that holds an age predicted elsewhere, in place of `features`. It is corrected like any other."""
    learner: Literal["auto", "xgboost", "elastic_net", "kernel"] = "auto"
    """`auto` blends the others inside the training folds."""
    train_on: list[str] | None = Field(None, min_length=1)
    """The cohorts whose reference visits train it, pooled. Default: all that have any, less `adapt_to`."""
    adapt_to: list[str] = Field([])
    """New cohorts whose reference visits calibrate it, site by site, and never train it. Each needs 20 people."""
    age: str | None = None
    """The variable that holds age at this measurement. Default: `age`, but for a brain model `age_at_scan` where a
    visit has one."""
    adjust: list[str] | dict[str, list[str]] = Field([])
    """Confounds to regress out of the features inside each fold: one list, or a list per feature set."""
    harmonise: bool = False
    """Give the features of every training site the same location and scale, inside each fold."""
    components: int | None = Field(None, ge=1)
    """Learn from this many principal components of the features, found inside each fold."""
    correction: Correction = "linear"
    """How the gap's dependence on age is removed: by a `linear` or `quadratic` trend, by `rescale` (dividing the
    prediction by its slope on age, as Boyle does), or not at all."""
    folds: int = Field(10, ge=2, le=100)
    """Folds of the cross-validation."""
    repeats: int | None = Field(None, ge=1, le=100)
    """Repeats of the cross-validation. Default: by `effort`, 1, 3 (1 above 5,000 people) or the paper's 5."""
    trials: int | None = Field(None, ge=1)
    """Settings that XGBoost tries inside each fold. Default: by `effort`."""
    min_present: float = Field(0.5, gt=0, le=1)
    """The share of the features that a visit needs, to train the model or to get a score."""
    min_matched: float = Field(0.8, gt=0, le=1)
    """The share of the model's features that a cohort must have as columns, to be scored at all."""
    contributions: int | None = Field(None, ge=0)
    """Features listed per visit in `age_contributions`, largest first. 0 computes no contributions. Default: all, or
    as many as keep a cohort to about a million rows."""
    rescan_window: float = Field(0.25, ge=0)
    """Visits of one person at most this many years apart are rescans, and measure test–retest reliability."""
    permutations: int = Field(0, ge=0, le=1_000_000)
    """Shuffles of age for the null distribution of the model's accuracy."""
    voxels: VoxelSettings = VoxelSettings()
    """How a model with `images` learns from them."""
    pinned: StudyPath | None = None
    """A file from `cogspan model pin`. The model in it is used, and nothing is trained."""
    imported: StudyPath | None = None
    """A bundle from `cogspan model export`. The model in it is used, and nothing is trained."""

    @field_validator("features", "adapt_to", "train_on")
    @classmethod
    def _no_repeats(cls, names: list[str] | None) -> list[str] | None:
        refuse_repeats(names or (), "the list")
        return names

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.features, self.images, self.column))) != 1:
            raise ValueError("a model has one source of inputs; give exactly one of `features`, `images` and `column`")
        if self.voxels != VoxelSettings() and not self.images:
            raise ValueError("`voxels` says how to learn from maps; give `images`, or remove it")
        if self.images and (self.components or isinstance(self.adjust, dict)):
            raise ValueError("`components` and `adjust` by feature set are for `features`; remove them")
        if self.images and self.learner == "xgboost":
            raise ValueError("XGBoost does not learn from maps; use `auto`, `elastic_net` or `kernel`")
        if self.is_predicted_elsewhere:
            for key in ("adjust", "harmonise", "components", "permutations"):
                if getattr(self, key):
                    raise ValueError(f"`{key}` needs a model that cogspan trains; remove it")
        return self

    @model_validator(mode="after")
    def _age_stays_hidden(self) -> Self:
        if {*self.age_variables, "age"} & {*self.confounds, self.column}:
            raise ValueError("age is what the model predicts, so it cannot be an input; remove it")
        if isinstance(self.adjust, dict) and (unknown := sorted(set(self.adjust) - set(self.features))):
            raise ValueError(f"`adjust` names '{unknown[0]}', which is not in `features`; use the model's feature sets")
        return self

    @model_validator(mode="after")
    def _one_role_each(self) -> Self:
        if both := sorted(set(self.train_on or ()) & set(self.adapt_to)):
            raise ValueError(f"'{both[0]}' is in both `train_on` and `adapt_to`; keep it in one")
        if self.pinned and self.imported:
            raise ValueError("`pinned` and `imported` both name a trained model; keep one of them")
        if self.imported and self.permutations:
            raise ValueError("`permutations` needs the training data, which a bundle does not hold; remove it")
        return self

    @property
    def stored(self) -> Path | None:
        """The file of a model that was trained earlier."""
        return self.pinned or self.imported

    @property
    def is_predicted_elsewhere(self) -> bool:
        return bool(self.column or self.voxels.weights)

    @property
    def age_variables(self) -> tuple[str, ...]:
        """The first of these that a visit has is its age."""
        return (self.age,) if self.age else ("age_at_scan", "age") if self.kind == "brain" else ("age",)

    @property
    def confounds(self) -> list[str]:
        lists = self.adjust.values() if isinstance(self.adjust, dict) else [self.adjust]
        return sorted({name for names in lists for name in names})

    def confounds_of(self, feature_set: str) -> list[str]:
        return sorted(set(self.adjust.get(feature_set, []) if isinstance(self.adjust, dict) else self.adjust))

    def needs(self) -> Needs:
        *preferred, age = self.age_variables
        # A cohort that names no site is one new site.
        confounds = [name for name in self.confounds if name != "site"]
        return Needs(
            variables=(age, *confounds, *filter(None, [self.column])),
            optional=tuple(preferred),
            features=tuple(self.features),
            images=(self.images,) if self.images else (),
        )

    def yields(self) -> tuple[str, ...]:
        return (self.name, *(f"{self.name}.{companion}" for companion in COMPANIONS))

    def for_training(self) -> Self:
        """These settings with the defaults for whatever does not affect the fit, so that changing it refits nothing."""
        fields = type(self).model_fields
        return self.model_copy(update={name: fields[name].default for name in _USED_AFTER_TRAINING})
