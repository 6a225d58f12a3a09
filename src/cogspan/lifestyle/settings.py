"""The study file's `kind: lifestyle`."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from cogspan.expressions import names_in
from cogspan.study.base import FittedAnalysisSettings, Name, Needs, Settings, Tier

MAX_CLASSES = 8
_DRAWS = {"quick": 39, "standard": 99, "paper": 99}
_TAKEN = ("class", "index", "continuous")


class Amount(Settings):
    """How much of a behaviour there is, before any cut-off."""

    variable: str
    """The variable that holds the amount."""
    better: Literal["higher", "lower"]
    """Which end is the healthy one."""


class Preset(Settings):
    """The three behaviours of Anatürk et al. (2021), named `alcohol`, `never_smoked` and `activity`."""

    alcohol: str
    """The variable with units of alcohol a week. At most 7 is healthy."""
    never_smoked: str
    """A condition that is true for someone who has never smoked, such as `smoking = 'never'`."""
    activity: str
    """The variable with hours of moderate or vigorous activity a week. At least 2.5 is healthy."""


class LifestyleSettings(FittedAnalysisSettings):
    """A lifestyle index per wave, its cumulative score, and latent classes of its trajectory."""

    tier: ClassVar[Tier] = "lifestyle"

    kind: Literal["lifestyle"] = "lifestyle"
    score: str | None = None
    """A repeated numeric variable to follow, in place of an index built from behaviours."""
    better: Literal["higher", "lower"] = "higher"
    """Which end of `score` is favourable. Class 1 is the least favourable."""
    behaviours: dict[Name, str] = Field(default_factory=dict)
    """Healthy behaviours as `name: condition`. The index counts the true ones, and is missing if any is NULL."""
    preset: Preset | None = None
    """The paper's three behaviours and their amounts. `behaviours` may add others."""
    amounts: dict[Name, Amount] = Field(default_factory=dict)
    """The amount behind a behaviour, by the behaviour's name, for the continuous version of the cumulative score."""
    min_waves: int = Field(2, ge=1)
    """The waves that a person needs for a cumulative score. The paper asks for four of five."""
    min_waves_for_classes: int = Field(1, ge=1)
    """The waves that a person needs to enter the growth models and get a class."""
    wave: str | None = None
    """The variable that says which wave a visit belongs to. Default: each visit id of each cohort is a wave."""
    classes: list[Annotated[int, Field(ge=1, le=MAX_CLASSES)]] = Field([1, 2, 3, 4], min_length=1)
    """The class counts to compare. One class, with and without random effects, always competes."""
    curve: Literal["linear", "quadratic"] = "quadratic"
    """The shape of each class's curve. Two waves can only carry a line, and get one."""
    time_metric: Literal["wave_age", "own_age"] = "wave_age"
    """Time in the curves: the mean age at each wave, as in the paper, or each person's own age."""
    standardise: bool = False
    """Turn each wave into z-scores before fitting curves, as the paper does. It removes the common trend."""
    starts: int = Field(500, ge=1, le=100_000)
    """Random starts for each class count."""
    finished_starts: int = Field(20, ge=1, le=1_000)
    """How many of the best starts are run to convergence."""
    bootstrap_draws: int | None = Field(None, ge=1, le=100_000)
    """Draws for each bootstrap test. Default: 39 for `effort: quick`, otherwise 99."""
    criterion: Literal["bic", "abic", "aic"] = "bic"
    """The information criterion that ranks the solutions."""
    min_entropy: float = Field(0.8, ge=0, le=1)
    """The least entropy of a solution that may be chosen."""
    min_class_share: float = Field(0.05, ge=0, lt=0.5)
    """The least share of people in its smallest class."""
    min_one_class_z: float = Field(3.0, ge=0)
    """How many standard deviations its lead over random effects must lie above that in look-alike one-class data."""
    alpha: float = Field(0.05, gt=0, lt=1)
    """The level below which its VLMR and bootstrap tests must fall."""

    @property
    def draws(self) -> int:
        return self.bootstrap_draws or _DRAWS[self.effort]

    @property
    def all_behaviours(self) -> dict[str, str]:
        """The conditions, with the preset's."""
        if self.preset is None:
            return self.behaviours
        alcohol, activity = (name.replace('"', '""') for name in (self.preset.alcohol, self.preset.activity))
        return {
            "alcohol": f'"{alcohol}" <= 7',
            "never_smoked": self.preset.never_smoked,
            "activity": f'"{activity}" >= 2.5',
            **self.behaviours,
        }

    @property
    def all_amounts(self) -> dict[str, Amount]:
        """The amounts, with the preset's."""
        if self.preset is None:
            return self.amounts
        return {
            "alcohol": Amount(variable=self.preset.alcohol, better="lower"),
            "activity": Amount(variable=self.preset.activity, better="higher"),
            **self.amounts,
        }

    @property
    def measurements(self) -> tuple[str, ...]:
        """The variables that the scores are built from."""
        names = [name for condition in self.all_behaviours.values() for name in sorted(names_in(condition))]
        names += [amount.variable for amount in self.all_amounts.values()]
        return tuple(dict.fromkeys(filter(None, (*names, self.score))))

    def needs(self) -> Needs:
        return Needs(variables=tuple(dict.fromkeys(filter(None, (*self.measurements, self.wave)))))

    def yields(self) -> tuple[str, ...]:
        parts = ["class", *self.all_behaviours, *(f"{name}.amount" for name in self.all_amounts)]
        parts += ["index"] * bool(self.all_behaviours) + ["continuous"] * bool(self.all_amounts)
        return (self.name, *(f"{self.name}.{part}" for part in parts))

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        behaviours = self.all_behaviours
        if bool(behaviours) == (self.score is not None):
            raise ValueError("a lifestyle analysis follows one thing; give either `score`, or `behaviours` or `preset`")
        if behaviours and self.better == "lower":
            raise ValueError("more healthy behaviours are always better; remove `better`, which belongs to `score`")
        if taken := [name for name in behaviours if name.casefold() in _TAKEN]:
            raise ValueError(f"'{taken[0]}' is the name of one of the analysis's own results; rename that behaviour")
        if unknown := [name for name in self.amounts if name not in behaviours]:
            raise ValueError(f"the amount '{unknown[0]}' belongs to no behaviour; give it the name of its behaviour")
        if 1 / (self.draws + 1) >= self.alpha:
            raise ValueError(
                f"{self.draws} bootstrap draws cannot give a p-value below {self.alpha:g}; "
                f"set `bootstrap_draws` to at least {int(1 / self.alpha)}"
            )
        self.needs()  # Parses the conditions, so that a bad one is reported with its line.
        return self
