"""The study file's `correlation` and `association` analyses."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from cogspan.study.base import AnalysisSettings, Needs, Settings, Tier
from cogspan.study.repeats import refuse_repeats


def _sources(scores: list[str]) -> list[str]:
    """The models behind scores such as `M.gap`. Naming `M` brings in the age at which it was measured."""
    return [score.partition(".")[0] for score in scores if "." in score]


class CrossSectionalSettings(AnalysisSettings):
    tier: ClassVar[Tier] = "statistics"

    visit: str | None = None
    """The id of the visit to analyse, or `all` for every visit, clustered by person.
    Default: each person's first visit that has the score."""


class Measure(Settings):
    domain: str | None = Field(None, min_length=1)
    """What it measures. Replication goes by domain, so cohorts may use different tests. Default: its own name."""
    better: Literal["higher", "lower"] = "higher"
    """Which end is the better performance: `lower` for times and error counts."""


class CorrelationSettings(CrossSectionalSettings):
    """Partial Spearman correlations of a score with many measures, and their replication across cohorts."""

    kind: Literal["correlation"] = "correlation"
    score: str
    """The variable that every measure is correlated with, such as a model's name."""
    measures: dict[str, Measure] = Field(min_length=1, max_length=2000)
    """Each measure with its domain and direction, or a plain list of names. A cohort may lack some."""
    covariates: list[str] = Field(["age", "sex"])
    """What to control for. An age gap is always controlled for the age at which it was measured."""
    block: str | None = None
    """A variable such as site or family. People are then compared, and shuffled, only within its levels."""
    permutations: int | None = Field(None, ge=0, le=10**9)
    """Default: 1,000,000, or 100,000 at `effort: quick`. With 0, only the t test is made."""
    replicate_in: int = Field(2, ge=2)
    """In how many independent cohorts a domain must show the effect to count as replicated."""
    replicate_in_training_cohorts: bool = False
    """Whether the cohorts that trained the score's model count towards replication."""
    alpha: float = Field(0.05, gt=0, lt=0.5)
    """The level of the replication verdict, across all domains together."""

    @field_validator("measures", mode="before", json_schema_input_type=dict[str, Measure | None] | list[str])
    @classmethod
    def _names_alone(cls, measures: Any) -> Any:
        if isinstance(measures, list) and all(isinstance(name, str) for name in measures):
            return {name: {} for name in measures}
        if isinstance(measures, dict):
            return {name: {} if measure is None else measure for name, measure in measures.items()}
        return measures

    @model_validator(mode="after")
    def _one_role_each(self) -> Self:
        refuse_repeats([self.score, *self.measures, *self.covariates], "`score`, `measures` and `covariates`")
        if self.block == self.score or self.block in self.measures:
            raise ValueError(f"'{self.block}' cannot be both correlated and the `block`; name a site or family there")
        return self

    @property
    def permutation_count(self) -> int:
        if self.permutations is not None:
            return self.permutations
        return 100_000 if self.effort == "quick" else 1_000_000

    def needs(self) -> Needs:
        required = dict.fromkeys([self.score, *self.covariates, *([self.block] if self.block else [])])
        return Needs(tuple(required), tuple(dict.fromkeys([*self.measures, *_sources([self.score])])))


class AssociationSettings(CrossSectionalSettings):
    """Standardised regressions of one or two scores on each predictor, adjusted for age and then fully."""

    kind: Literal["association"] = "association"
    scores: list[str] = Field(min_length=1, max_length=2)
    """The outcomes. With two, each is a covariate in the other's full model, and their coefficients are compared."""
    predictors: list[str] = Field(min_length=1)
    """Numeric or categorical variables, each in a model of its own. A cohort may lack some."""
    covariates: list[str] = Field(["sex"])
    """What the full model adds to age. List a predictor here too to adjust the other predictors for it."""
    reference_levels: dict[str, str] = Field({})
    """For a categorical predictor, the level that the others are compared with. Default: the first in text order."""

    @model_validator(mode="after")
    def _one_role_each(self) -> Self:
        refuse_repeats([*self.scores, *self.predictors], "`scores` and `predictors`")
        refuse_repeats([*self.scores, *self.covariates], "`scores` and `covariates`")
        if unknown := sorted(set(self.reference_levels) - set(self.predictors)):
            raise ValueError(f"`reference_levels` names '{unknown[0]}', which is no predictor; add it or remove it")
        return self

    def needs(self) -> Needs:
        optional = dict.fromkeys([*self.predictors, *_sources(self.scores)])
        return Needs((*self.scores, *self.covariates), tuple(name for name in optional if name not in self.covariates))
