"""The study file's keys for one cohort."""

from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from cogspan.errors import suggestion
from cogspan.expressions import names_in, resolve
from cogspan.readers.settings import Expression, TableSettings
from cogspan.study.base import Name, Settings
from cogspan.voxels.settings import ImageSettings

STUDY_FILE = "study.yaml"
ORDERING_VALUE = "ordering_value"
"""The column of `visits` with what `order_by` numbered a visit by. A late row changes the number, but not this."""
AGE_AT_SCAN = "age_at_scan"
RESERVED = ("cohort", "participant_id", "visit_id", "person", "is_reference", ORDERING_VALUE)
STANDARD = ("time", "age", "sex", "site")
_IDS = ("cohort", "participant_id", "visit_id")

Images = Annotated[ImageSettings, BeforeValidator(lambda value: value, json_schema_input_type=str | ImageSettings)]


class CohortSettings(Settings):
    """People who share ids and files."""

    reference: bool | str = False
    """The healthy visits, which train age models: true, false, or a condition such as `coalesce(cdr, 0) = 0`."""
    withdrawn: list[str] = []
    """Participants who withdrew. They are dropped before anything else, and appear in no result."""
    reinstated: list[str] = []
    """Participants who came back after a withdrawal. Taking an id off `withdrawn` is not enough."""
    id_space: Name | None = None
    """Cohorts with the same value share their ids, so that one person is never on both sides of a fit."""
    tables: list[TableSettings] = Field(min_length=1)
    """The files, joined by participant and visit."""
    derived: dict[Name, Expression] = {}
    """Variable: a SQL expression over mapped and other derived variables."""
    images: dict[Name, Images] = {}
    """Sets of grey-matter maps."""

    @field_validator("reference")
    @classmethod
    def _valid_condition(cls, reference: bool | str) -> bool | str:
        if isinstance(reference, str):
            names_in(reference)
        return reference

    @model_validator(mode="after")
    def _names_are_sound(self) -> Self:
        variables, mapped = self.variable_names(), self.mapped_names()
        if taken := sorted(name for name in variables if name.casefold() in RESERVED):
            raise ValueError(f"cogspan fills the column '{taken[0]}' itself; give the variable another name")
        _check_case([*STANDARD, *sorted(variables)])
        _check_case(sorted(self.feature_set_names()))
        if both := sorted(mapped & self.derived.keys()):
            raise ValueError(f"'{both[0]}' is both mapped and derived; map the column under another name")
        if isinstance(self.reference, str):
            self.inputs_of(self.reference)
        self.derivation_order()
        for table in self.tables:
            if table.visit and table.visit.to and table.visit.to not in variables:
                raise ValueError(f"`to` names '{table.visit.to}', no variable; {suggestion(table.visit.to, variables)}")
            for name in (name for features in table.features.values() for name in features.variables):
                if name not in variables:
                    raise ValueError(f"a feature set names '{name}', no variable; {suggestion(name, variables)}")
        return self

    def mapped_names(self) -> set[str]:
        return {name for table in self.tables for name in table.columns}

    def derivations(self) -> dict[str, str]:
        """The expressions of the cohort and of its presets."""
        mapped = self.mapped_names()
        return {n: e for table in self.tables for n, e in table.derived.items() if n not in mapped} | self.derived

    def variable_names(self) -> set[str]:
        """The variables that the cohort's visits will have, whatever its files hold. `time` is always one."""
        has_scans = any(table.visit and table.visit.nearest for table in self.tables)
        return {"time", *self.mapped_names(), *self.derivations(), *([AGE_AT_SCAN] if has_scans else [])}

    def feature_set_names(self) -> set[str]:
        return {name for table in self.tables for name in table.features}

    def inputs_of(self, expression: str) -> set[str]:
        known = [*sorted(self.variable_names()), *_IDS]
        return {resolve(name, known) for name in names_in(expression)} - set(_IDS)

    def derivation_order(self) -> dict[str, set[str]]:
        """Each variable that is computed, with its inputs, after those of them that are computed too."""
        inputs = {name: self.inputs_of(expression) for name, expression in self.derivations().items()}
        for name in {"time", AGE_AT_SCAN} & self.variable_names() - self.mapped_names() - inputs.keys():
            inputs[name] = {"age"} & self.variable_names()
        try:
            order = list(TopologicalSorter({name: sorted(inputs[name]) for name in sorted(inputs)}).static_order())
        except CycleError as error:
            raise ValueError(
                f"derived variables rest on each other ({' → '.join(error.args[1])}); map one of them from a column"
            ) from None
        return {name: inputs[name] for name in order if name in inputs}


def _check_case(names: list[str]) -> None:
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(name.casefold(), name)) != name:
            raise ValueError(f"'{name}' and '{other}' differ only by letter case; write '{other}', or another name")
