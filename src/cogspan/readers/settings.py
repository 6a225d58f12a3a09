"""The study file's keys for one table: where it is, whose rows it holds, and what its columns mean."""

import codecs
import re
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from cogspan.expressions import names_in
from cogspan.study.base import Name, Settings

WAVE = "{visit}"


def _header_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"'{pattern}' is not a regular expression ({error}); write `.*` for any text") from None
    return pattern


def _cell_pattern(pattern: str) -> str:
    try:
        pl.Series([""]).str.contains(_header_pattern(pattern))
    except pl.exceptions.PolarsError:
        raise ValueError(f"'{pattern}' cannot be used; write it without look-around and back-references") from None
    return pattern


def _expression(expression: str) -> str:
    names_in(expression)
    return expression


def _ordered(bounds: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    if bounds[0] is not None and bounds[1] is not None and bounds[0] > bounds[1]:
        raise ValueError("the range starts above its end; write [lowest, highest]")
    return bounds


def _short_for(key: str, *short_forms: type) -> Any:
    return lambda value: {key: value} if isinstance(value, short_forms) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


HeaderPattern = Annotated[str, AfterValidator(_header_pattern)]
CellPattern = Annotated[str, AfterValidator(_cell_pattern)]
Expression = Annotated[str, AfterValidator(_expression)]
Range = Annotated[tuple[float | None, float | None], AfterValidator(_ordered)]
Codes = Annotated[list[str], BeforeValidator(_as_list, json_schema_input_type=list[str | float] | str | float)]


class ValueSettings(Settings):
    missing: Codes = []
    """Codes that stand for a missing value, such as [88, 99]."""
    range: Range | None = None
    """The lowest and highest possible value, as the file writes them; `null` leaves an end open. Values outside are
    left out. Values inside a closed range are trusted, however far from the rest."""
    divide_by: float = Field(1.0, gt=0, allow_inf_nan=False)
    """Changes the unit: 12 for months to years, 1000 for mm³ to mL."""
    censored: Literal["limit", "missing"] | None = None
    """What to make of text such as `>1700`: the limit itself, or a missing value."""


class ColumnSettings(ValueSettings):
    """Where a variable comes from. A plain text stands for `column`."""

    column: str | None = None
    """The header. Letter case and spaces around it do not count. In a wide table, `{visit}` stands for the wave."""
    value: float | str | None = None
    """The same value in every row, in place of `column`."""
    pattern: CellPattern | None = None
    """Take the first group of this regular expression's first match in the cell."""
    type: Literal["number", "categorical", "date"] | None = None
    """Default: what the cells hold. `sex` and `site` are categorical."""
    levels: dict[str, float | str | None] | None = None
    """What each code means: {1: male, 2: female}. `null` makes a code missing, and any other code stops the run.
    With `type: number`, and for ages, only the codes listed are replaced: {'89+': 90}."""
    date_format: str | None = None
    """How dates are written where the file leaves it open, such as `%d/%m/%Y`, or `excel` for its day numbers."""
    per_person: bool = False
    """The value is the person's, and holds at visits where the cell is blank."""
    optional: bool = False
    """A file may lack the column."""

    @field_validator("levels", mode="before", json_schema_input_type=dict[str, float | str | bool | None] | None)
    @classmethod
    def _codes_as_text(cls, levels: Any) -> Any:
        if not isinstance(levels, dict):
            return levels
        return {str(code).lower() if isinstance(code, bool) else code: level for code, level in levels.items()}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.column is None) == (self.value is None):
            raise ValueError("a variable has one source; give either `column` or `value`")
        if self.levels and self.divide_by != 1:
            raise ValueError("`levels` already says what each code is worth; remove `divide_by`")
        return self


class FeatureSettings(ValueSettings):
    """The columns of a feature set. A plain pattern or list stands for `match`."""

    match: str | list[str] | None = None
    """A regular expression that whole headers match, whatever their letter case, or a list of headers."""
    exclude: str | list[str] = []
    """Headers to leave out, in the same forms."""
    variables: list[str] = []
    """Mapped or derived variables of the cohort that join the set under their own names."""
    optional: bool = False
    """A file may lack these columns."""

    @model_validator(mode="after")
    def _some_source(self) -> Self:
        if not self.match and not self.variables:
            raise ValueError("the feature set names no column; give `match` or `variables`")
        for pattern in (self.match, self.exclude):
            if isinstance(pattern, str):
                _header_pattern(pattern)
        return self


class IdSettings(Settings):
    """Where the ids are. A plain text stands for `column`."""

    column: str | None = None
    """The header. Leave it out when the id is in the path."""
    pattern: CellPattern | None = None
    """Take the first group of this regular expression's first match."""


class VisitSettings(IdSettings):
    """Which visit a row belongs to. A plain text stands for `column`."""

    value: str | None = None
    """The same visit for every row."""
    order_by: str | None = None
    """Number each person's rows 1, 2, … by this column of numbers or dates."""
    waves: (
        Annotated[
            dict[str, str],
            BeforeValidator(
                lambda waves: {wave: wave for wave in map(str, waves)} if isinstance(waves, list) else waves,
                json_schema_input_type=list[str | int] | dict[str, str | int],
            ),
            Field(min_length=1),
        ]
        | None
    ) = None
    """For a wide table: what `{visit}` stands for in its headers. A mapping also gives each wave's visit id."""
    nearest: str | None = None
    """For scans: a column of dates or ages. Each row joins the person's nearest visit, and gives it `age_at_scan`."""
    to: str | None = None
    """The mapped variable that `nearest` is compared with: the visit's date, or `age`."""
    within_days: float | None = Field(None, ge=0)
    """How far from its visit a scan may be."""
    date_format: str | None = None
    """How the dates of `order_by` or `nearest` are written where the file leaves it open."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        ways = [way for way in ("column", "value", "order_by", "waves", "nearest") if getattr(self, way) is not None]
        if len(ways) > 1:
            raise ValueError(f"`{ways[0]}` and `{ways[1]}` both say which visit a row is; keep one of them")
        if self.pattern and ways not in ([], ["column"]):
            raise ValueError(f"`pattern` does not apply to `{ways[0]}`; remove it")
        if len({self.nearest is None, self.to is None, self.within_days is None}) > 1:
            raise ValueError("matching scans to visits takes `nearest`, `to` and `within_days`; give all three")
        return self


Column = Annotated[
    ColumnSettings, BeforeValidator(_short_for("column", str, int), json_schema_input_type=str | int | ColumnSettings)
]
Features = Annotated[
    FeatureSettings,
    BeforeValidator(_short_for("match", str, list), json_schema_input_type=str | list[str] | FeatureSettings),
]
Participant = Annotated[
    IdSettings, BeforeValidator(_short_for("column", str, int), json_schema_input_type=str | IdSettings)
]
Visit = Annotated[
    VisitSettings, BeforeValidator(_short_for("column", str, int), json_schema_input_type=str | VisitSettings)
]


class FileSettings(Settings):
    """What a file cannot always say about itself."""

    sheet: str | None = None
    """The sheet of a workbook. Default: the only one that has the participant column."""
    encoding: str | None = None
    """For text that is neither UTF-8 nor UTF-16: `cp1252` for most files from Windows."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where numbers such as `1,234` leave it open."""
    rename: dict[HeaderPattern, str] = {}
    """Rewrites headers before anything else, rule after rule: {'T1_(.*)': '\\1'}."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"'{encoding}' is not an encoding; use a name such as cp1252 or latin-1") from None
        return encoding and codecs.lookup(encoding).name

    @field_validator("rename")
    @classmethod
    def _valid_replacements(cls, rules: dict[str, str]) -> dict[str, str]:
        for pattern, replacement in rules.items():
            try:
                re.sub(pattern, replacement, "")
            except (re.error, IndexError) as error:
                raise ValueError(f"'{replacement}' does not fit '{pattern}' ({error}); check its groups") from None
        return rules


class TableSettings(FileSettings):
    """A file, or a glob of files with the same meaning."""

    path: str = Field(min_length=1)
    """Relative to the study file. `*` and `**` make it a glob, and a new matching file is a new delivery.
    `{participant}` and `{visit}` take ids from the path."""
    preset: str | None = None
    """`adnimerge`, `nacc`, `ukbiobank`, `redcap`, or the path of your own copy. Keys given here override its own,
    and `null` removes one of its columns or feature sets."""
    participant: Participant = IdSettings()
    """Default: `{participant}` in the path, the id column of a FreeSurfer table, `participant_id` or `record_id`."""
    visit: Visit | None = None
    """Without it, the table describes the person and holds at all their visits."""
    where: Expression | None = None
    """Keep only the rows that meet this condition on the file's own headers."""
    missing: Codes = []
    """Codes that stand for a missing value in every column."""
    columns: dict[Name, Column] = {}
    """Variable: source."""
    features: dict[Name, Features] = {}
    """Feature set: its columns. Tables that name the same set add their columns to it."""
    derived: dict[Name, Expression] = {}
    """Derived variables that come with a preset. The cohort's own, and mapped variables, take precedence."""

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, keys: Any, info: ValidationInfo) -> Any:
        if not isinstance(keys, dict) or not isinstance(keys.get("preset"), str):
            return keys
        from cogspan.readers.presets import with_preset

        return with_preset(keys, (info.context or {}).get("folder"))

    @model_validator(mode="after")
    def _shape_is_consistent(self) -> Self:
        visit = self.visit or VisitSettings()
        for part in re.findall(r"\{[^{}]*\}", self.path):
            if part not in ("{participant}", WAVE):
                raise ValueError(f"the path holds {part}; only {{participant}} and {{visit}} can stand in it")
        has_way = any((visit.column, visit.value, visit.order_by, visit.waves, visit.nearest, WAVE in self.path))
        if self.visit and not has_way:
            raise ValueError("`visit` does not say which visit a row is; give `column`, `value` or `order_by`")
        sources = [str(c.column) for c in self.columns.values()] + [str(f.match) for f in self.features.values()]
        if any(WAVE in source for source in sources) != bool(visit.waves):
            raise ValueError(
                "a wide table needs both its waves and {visit} in its headers; write `visit: {waves: [1, 2]}` and "
                "`age: 'Age_W{visit}'`"
            )
        if visit.nearest and {"age", visit.to} & self.columns.keys():
            raise ValueError(
                f"a scan's age or date would be taken for its visit's; map `age` and `{visit.to}` in the table of "
                "visits alone, and a scan's age as `age_at_scan`"
            )
        return self

    @property
    def has_visits(self) -> bool:
        return self.visit is not None or WAVE in self.path
