"""The study file's `reserve` and `moderation` analyses."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, field_validator, model_validator

from cogspan.errors import suggestion
from cogspan.reserve.clinical import MEASURES, SETS, SetName, with_sources
from cogspan.study.base import AnalysisSettings, FittedAnalysisSettings, Name, Needs, Settings, StudyPath, Tier
from cogspan.study.repeats import refuse_repeats

INDEX = "rri"
SIGNATURE = "signature"
MEAN = "mean"
COMPARATORS = {"education": "education", "word_reading": "amnart"}
"""The single measures that proxies are compared with, and the clinical input that holds each."""

MocaTable = Annotated[list[Annotated[float, Field(ge=0, le=30)] | None], Field(min_length=31, max_length=31)]


class ProxySettings(Settings):
    """One proxy. A list or a set's name alone stands for `inputs`."""

    inputs: SetName | list[str] = "full"
    """The paper's `minimal`, `extended` or `full` set, or a list of variables."""
    file: StudyPath | None = None
    """The XGBoost file of the published Full model, which then scores as it is and is not trained."""

    @field_validator("inputs", mode="before")
    @classmethod
    def _known_set(cls, inputs: Any) -> Any:
        if isinstance(inputs, str) and inputs not in SETS:
            raise ValueError(f"the paper has no set '{inputs}'; {suggestion(inputs, SETS)}, or list variables in [ ]")
        return inputs

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if self.file and self.inputs != "full":
            raise ValueError("the published model takes the `full` set; remove `inputs`, and map names in `clinical`")
        if not 0 < len(self.inputs) <= 100:
            raise ValueError("a proxy takes from 1 to 100 inputs; list that many variables")
        refuse_repeats(self.inputs if isinstance(self.inputs, list) else (), "the proxy's inputs")
        return self


ProxyEntry = Annotated[
    ProxySettings,
    BeforeValidator(
        lambda given: {"inputs": given} if isinstance(given, str | list) else given,
        json_schema_input_type=SetName | list[str] | ProxySettings,
    ),
]


class ReserveSettings(FittedAnalysisSettings):
    """The residual reserve index, and proxies that predict it from clinical variables (Gavett et al.)."""

    tier: ClassVar[Tier] = "reserve"

    kind: Literal["reserve"] = "reserve"
    memory: str | None = None
    """The memory score, higher being better. Leave it out only to score with the published model alone."""
    brain: list[str] = Field([], max_length=20)
    """The numeric brain measures that memory is expected from."""
    signature: str | None = None
    """A set of grey-matter maps. A memory signature learned from them, out of fold, joins the brain measures."""
    demographics: list[str] = Field([], max_length=20)
    """Further predictors of memory, taken as free of error. The paper leaves age and education out."""
    reliabilities: dict[str, Annotated[float, Field(gt=0, le=1)]] = Field({})
    """The share of a measure's variance that is not error. Default: 0.93 for memory, 0.90 for each brain measure
    and for `signature`."""
    error_variances: dict[str, Annotated[FiniteFloat, Field(ge=0)]] = Field({})
    """A measure's error variance in its own squared units, as the paper gives them, in place of its reliability."""
    visit: str | None = None
    """The visit to fit on. Default: each person's first with memory and a brain measure. Every visit is scored."""
    proxies: dict[Name, ProxyEntry] = Field({})
    """By name: a list of variables, `minimal`, `extended` or `full`, or `{file: PATH}` for the published model."""
    clinical: dict[str, str] = Field({})
    """Your variable for an input of the paper's sets, where the names differ: `{amnart: nart, gds: depression}`.
    `education` and `amnart` are also what proxies are compared with."""
    moca_table: Literal["monsell", "fasnacht"] | MocaTable = "monsell"
    """How the paper's sets turn `moca` into a missing `mmse`: a named table, or the MMSE for each MoCA from 0 to 30."""
    least_inputs: float = Field(1 / 3, gt=0, le=1)
    """A visit with less than this share of a proxy's inputs gets no score."""
    trials: int | None = Field(None, ge=1, le=10_000)
    """The most trials in each tuning of a proxy. Default: by `effort`."""
    patience: int | None = Field(None, ge=1)
    """Tuning stops after this many trials without gain. Default: by `effort`."""
    tuning_folds: int = Field(10, ge=2, le=20)
    """The cross-validation folds that score a trial."""

    @property
    def measured_with_error(self) -> list[str]:
        """Memory, then the brain measures."""
        return [self.memory, *self.brain, *([SIGNATURE] if self.signature else [])] if self.memory else []

    def listed_inputs(self) -> list[str]:
        return [name for proxy in self.proxies.values() if isinstance(proxy.inputs, list) for name in proxy.inputs]

    def assumed(self) -> tuple[str, ...]:
        """Variables that are used where they exist although the study file does not name them."""
        sets = [SETS[proxy.inputs] for proxy in self.proxies.values() if isinstance(proxy.inputs, str)]
        names = with_sources(sum(sets, tuple(COMPARATORS.values()))) if self.proxies else ()
        named = {*self.clinical, *self.clinical.values(), *self.listed_inputs()}
        return tuple(name for name in names if name not in {*named, self.memory, *self.brain, *self.demographics})

    def needs(self) -> Needs:
        required = (self.memory, *self.brain, *self.demographics) if self.memory else ()
        optional = dict.fromkeys((*self.listed_inputs(), *self.clinical.values(), *self.assumed()))
        images = (self.signature,) if self.signature else ()
        return Needs(required, tuple(name for name in optional if name not in required), images=images)

    def needs_to_apply(self) -> Needs:
        needs = self.needs()
        return Needs(optional=(*needs.variables, *needs.optional), optional_images=needs.images)

    def yields(self) -> tuple[str, ...]:
        own = [self.name] if self.memory else []
        return (*own, *(f"{self.name}.{part}" for part in (*([SIGNATURE] if self.signature else []), *self.proxies)))

    @model_validator(mode="after")
    def _has_something_to_score(self) -> Self:
        if self.memory and not (self.brain or self.signature):
            raise ValueError("the index needs a brain measure; give `brain` or `signature`")
        is_published_only = self.proxies and all(proxy.file for proxy in self.proxies.values())
        if not self.memory and (not is_published_only or self.brain or self.signature or self.demographics):
            raise ValueError("the index, and any proxy trained on it, needs a memory score; give `memory`")
        if self.visit == "all":
            raise ValueError("the index is fitted on one visit a person, and scores all of them; remove `visit`")
        return self

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        refuse_repeats([*self.measured_with_error, *self.demographics], "`memory`, `brain` and `demographics`")
        for name in (*self.reliabilities, *self.error_variances):
            if name not in self.measured_with_error:
                raise ValueError(
                    f"'{name}' is not the memory score or a brain measure; {suggestion(name, self.measured_with_error)}"
                )
        refuse_repeats([*self.reliabilities, *self.error_variances], "`reliabilities` and `error_variances`")
        for name in self.clinical:
            if name not in MEASURES:
                raise ValueError(f"the paper's sets have no input '{name}'; {suggestion(name, MEASURES)}")
        if taken := sorted({INDEX, SIGNATURE, MEAN, *COMPARATORS} & set(self.proxies)):
            raise ValueError(f"'{taken[0]}' names something else in the results; give the proxy another name")
        return self


class ModerationSettings(AnalysisSettings):
    """Whether a baseline variable softens the effect of brain change on cognition: four nested mixed models."""

    tier: ClassVar[Tier] = "statistics"

    kind: Literal["moderation"] = "moderation"
    outcome: str
    """The cognitive score, measured at repeated visits."""
    brain: str
    """The brain measure, at the same visits. A person's first visit with it is their baseline."""
    moderators: list[str] = Field(min_length=1)
    """Variables taken at baseline, each tested in four models of its own."""
    covariates: list[str] = Field([])
    """Variables taken at baseline. Each is crossed with time, baseline brain and brain change."""
    head_size: str | None = None
    """Intracranial volume, which is regressed out of the brain measure. Leave out for a measure already corrected."""
    centres: dict[str, FiniteFloat] = Field({})
    """The reference person's value of a covariate or moderator, such as the paper's `{age: 70, education: 12}`.
    Default: the mean. It moves coefficients and trajectories, and no test."""
    atrophy_rates: list[FiniteFloat] | None = Field(None, min_length=1, max_length=10)
    """Brain change for the trajectories, in baseline SDs a year. Default: ½, 1 and 1½ times the sample's rate."""
    built_from_outcome: list[str] = Field([])
    """Moderators that rest on the outcome's baseline value in a way that the study file does not show, such as a
    composite made elsewhere. They are tested on follow-up visits only, like those that cogspan can trace."""

    def needs(self) -> Needs:
        required = (self.outcome, self.brain, *self.covariates, *([self.head_size] if self.head_size else []))
        # A cohort that lacks one moderator can still test the others.
        return Needs(required, tuple(name for name in self.moderators if name not in required))

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        refuse_repeats(self.moderators, "`moderators`")
        refuse_repeats([self.outcome, self.brain, *self.covariates], "`outcome`, `brain` and `covariates`")
        if self.brain in (*self.moderators, self.head_size):
            raise ValueError(f"'{self.brain}' is the brain measure itself; name it only in `brain`")
        for names, known in (
            (self.centres, [*self.covariates, *self.moderators]),
            (self.built_from_outcome, self.moderators),
        ):
            for name in names:
                if name not in known:
                    raise ValueError(f"'{name}' is not among {', '.join(known)}; {suggestion(name, known)}")
        return self
