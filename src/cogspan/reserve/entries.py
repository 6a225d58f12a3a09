"""Scores what a person typed or listed, with the code that scores cohorts. An entry out of range gets no score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from cogspan.readers.sheet import fold
from cogspan.readers.spellings import as_text, parse_numbers
from cogspan.readers.values import BLANKS, SEXES
from cogspan.reserve.clinical import MEASURES, SOURCES
from cogspan.reserve.proxy import Proxy, Scores

RESEARCH_ONLY = "For research only: this is not a diagnosis, and must not guide anyone's care."
_PUBLISHED_CAUTION = (
    "This is the published APPROX-CR Full model. Only one of its cohorts had waist and hip measures, so leaving them "
    "out lowers a score: compare only people who are alike in this."
)
_NO_PERCENTILE = "A percentile needs a cohort that it has scored: run the study, and name one of several with --cohort."


@dataclass(frozen=True)
class Field:
    name: str
    """The study's variable."""
    measure: str
    label: str
    unit: str
    levels: list[str] | None
    limits: tuple[float, float] | None
    is_worked_out: bool
    """Whether it is an index that other fields give."""

    @property
    def choices(self) -> list[str] | None:
        return self.levels or (["0", "1"] if self.measure == "memory_concern" and self.limits == (0, 1) else None)

    @property
    def allowed(self) -> str:
        if self.limits and not self.choices:
            return f"from {self.limits[0]:g} to {self.limits[1]:g}"
        return f"one of {', '.join(self.choices or [])}"

    @property
    def hint(self) -> str:
        return self.unit if self.choices else ", ".join(filter(None, (self.unit, self.allowed)))

    def read(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The values, and which cells are refused."""
        text = as_text(cells).fill_null("")
        folded = text.replace_strict({cell: fold(cell) for cell in text.unique()}, return_dtype=pl.String)
        if self.levels:
            spellings = {word: sex for word, sex in SEXES.items() if self.measure == "sex" and sex in self.levels}
            spellings |= {fold(level): level for level in self.levels}
            values = folded.replace_strict(spellings, default=None, return_dtype=pl.String)
            values = text.zip_with(text.is_in(self.levels), values)
        else:
            assert self.limits
            values = parse_numbers(text)
            is_allowed = values.is_in([0.0, 1.0]) if self.choices else values.is_between(*self.limits)
            values = values.set(~is_allowed.fill_null(False), None)
        return values, values.is_null() & ~folded.is_in(BLANKS)


@dataclass(frozen=True)
class Driver:
    label: str
    value: str
    shap: float


@dataclass(frozen=True)
class Answer:
    """For one person. Without a score there is a reason."""

    score: float | None
    percentile: float | None
    missing_inputs: int
    reason: str | None
    refusals: dict[str, str]
    drivers: list[Driver]
    baseline: float


@dataclass(frozen=True)
class Assessment:
    form: "Form"
    inputs: pl.DataFrame
    scores: Scores
    refusals: pl.DataFrame
    """A column per field: why a cell was refused, or null."""

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row per entry: the score, its percentile, missing inputs, the reason for no score, and SHAP values."""
        proxy, scores = self.form.proxy, self.scores
        named = (pl.lit(f"{name} ") + pl.nth(position) for position, name in enumerate(self.refusals.columns))
        refused = self.refusals.select(pl.concat_str(named, separator="; ", ignore_nulls=True)).to_series()
        too_few = f"fewer than {proxy.fewest_inputs} of the {len(proxy.inputs)} inputs are known"
        reasons = np.where(refused != "", refused, np.where(np.isnan(scores.values), too_few, ""))
        numbers = {"score": scores.values, "percentile": proxy.percentiles(scores.values)}
        shap = {f"shap_{name}": values for name, values in zip([*proxy.inputs, "baseline"], scores.shap.T, strict=True)}
        table = pl.DataFrame({name: np.where(reasons == "", x, np.nan) for name, x in (numbers | shap).items()})
        return table.fill_nan(None).select(
            *numbers,
            pl.Series("missing_inputs", scores.is_missing.sum(axis=1)),
            pl.Series("reason", reasons.tolist(), pl.String).replace("", None),
            *shap,
        )

    def one(self) -> Answer:
        """The first entry, with its inputs in the order of their effects."""
        labels = {field.measure: field.label for field in self.form.fields}
        unknown = "not known" if self.form.proxy.is_published else "estimated"
        drivers = [
            Driver(labels.get(name, name), _shown(self.inputs[name][0]) or unknown, float(shap))
            for name, shap in zip(self.form.proxy.inputs, self.scores.shap[0], strict=False)
        ]
        return Answer(
            **self.table.select("score", "percentile", "missing_inputs", "reason").row(0, named=True),
            refusals={name: f"This {text}." for name, text in self.refusals.row(0, named=True).items() if text},
            drivers=sorted(drivers, key=lambda driver: -abs(driver.shap)),
            baseline=float(self.scores.shap[0, -1]),
        )


@dataclass(frozen=True)
class Form:
    """What can be entered for one proxy."""

    proxy: Proxy
    cohorts: list[str]
    """Whose scores the percentile refers to."""
    verdict: str = ""

    @property
    def caution(self) -> str:
        if not self.proxy.is_published:
            return self.verdict
        return _PUBLISHED_CAUTION if self.cohorts else f"{_PUBLISHED_CAUTION} {_NO_PERCENTILE}"

    @cached_property
    def fields(self) -> list[Field]:
        proxy, fields = self.proxy, []
        sources = {source for name in proxy.inputs if proxy.recipe.is_clinical for source in SOURCES.get(name, ())}
        for name, variable in proxy.recipe.variables.items():
            if name not in proxy.inputs and name not in sources:
                continue
            measure, levels = MEASURES.get(name) if proxy.recipe.is_clinical else None, proxy.levels.get(name)
            limits = None if levels else _outward(*(proxy.ranges.get(name) or MEASURES[name].possible))
            label = measure.label if measure else "Sex" if name == "sex" else name
            unit = measure.unit if measure and not levels else ""
            is_worked_out = bool(measure) and len(SOURCES.get(name, ())) > 1
            fields.append(Field(variable, name, label, unit, levels, limits, is_worked_out))
        return fields

    @property
    def by_key(self) -> dict[str, Field]:
        return {name_key(field.name): field for field in self.fields}

    def assess(self, cells: pl.DataFrame) -> Assessment:
        """`cells` has a row per entry, and a column of text or numbers for any of the fields."""
        values, refusals = {}, {}
        for field in self.fields:
            column = cells[field.name] if field.name in cells else pl.repeat("", cells.height, eager=True)
            values[field.name], is_refused = field.read(column)
            must = (
                f"must be {field.allowed}" if field.choices else f"must be a number {field.allowed}, the proxy's range"
            )
            refusals[field.name] = np.where(is_refused, must, "")
        inputs = self.proxy.recipe.take(pl.DataFrame(values))
        for field in self.fields:
            if field.measure in inputs.impossible:
                reason = f"comes out impossible from {', '.join(SOURCES.get(field.measure, (field.name,)))}"
                is_new = inputs.impossible[field.measure] & (refusals[field.name] == "")
                refusals[field.name] = np.where(is_new, reason, refusals[field.name])
        refused = pl.DataFrame(
            [pl.Series(n, texts.tolist(), pl.String).replace("", None) for n, texts in refusals.items()]
        )
        return Assessment(self, inputs.values, self.proxy.score(inputs.values), refused)


def name_key(name: str) -> str:
    """`CDR sum` and `cdr-sum` both mean `cdr_sum`."""
    return "_".join(fold(name).replace("-", " ").replace("_", " ").split())


def _outward(low: float, high: float) -> tuple[float, float]:
    """A range rounded outwards to about a hundredth of its width, so that the limits shown are the limits applied."""
    digits = max(0, 2 - int(np.floor(np.log10(high - low or abs(high) or 1) + 0.5)))
    scale = 10**digits
    return float(np.floor(low * scale + 1e-9) / scale), float(np.ceil(high * scale - 1e-9) / scale)


def _shown(value: float | str | None) -> str:
    return "" if value is None else value if isinstance(value, str) else f"{value:.4g}"
