"""Checks that every name in a study file stands for something, and for one thing."""

from collections.abc import Iterator

from cogspan.cohorts.settings import AGE_AT_SCAN
from cogspan.errors import Problem, suggestion
from cogspan.sample import BASE_COLUMNS
from cogspan.study.base import POOLED, TIERS, MethodSettings
from cogspan.study.document import Document, Place
from cogspan.study.settings import Study

READINGS = ("visits", "images")
"""The names under which a cohort's own reading appears in `analysis_status`."""

_ALWAYS_THERE = {"cohort", "participant_id", "visit_id", "time", "is_reference"}
_COHORT_LISTS = ("cohorts", "fit_on", "train_on", "adapt_to", "visits_in")


def reference_problems(study: Study, document: Document) -> list[Problem]:
    found = list(_name_clashes(study))
    for section in ("models", "analyses"):
        for name, method in getattr(study, section).items():
            found += _unknown_names(study, method, (section, name))
    return [document.problem(*problem) for problem in found]


def _name_clashes(study: Study) -> Iterator[tuple[Place, str, str]]:
    """Letter case cannot tell names apart: SQL ignores it, and so do some file systems."""
    cohorts = {POOLED: "reserved for joined cohorts"}
    variables: dict[str, str] = {}
    feature_sets: dict[str, str] = {}
    for name, cohort in study.cohorts.items():
        if name.casefold() in cohorts:
            yield ("cohorts", name), f"this name is {cohorts[name.casefold()]}", "rename the cohort"
        cohorts[name.casefold()] = f"already that of '{name}'"
        for spellings, names in ((variables, cohort.variable_names()), (feature_sets, cohort.feature_set_names())):
            for spelling in sorted(names):
                if (first := spellings.setdefault(spelling.casefold(), spelling)) != spelling:
                    yield ("cohorts", name), f"'{spelling}' is '{first}' in another cohort", "spell them alike"
    taken = dict.fromkeys((*BASE_COLUMNS, *READINGS), "reserved") | dict.fromkeys(variables, "already a variable's")
    for section in ("models", "analyses"):
        for name, method in getattr(study, section).items():
            is_harmless = not method.yields() and taken.get(name.casefold()) == "already a variable's"
            if name.casefold() in taken and not is_harmless:
                yield (section, name), f"this name is {taken[name.casefold()]}", "choose another"
            taken[name.casefold()] = "already that of a model or analysis"


def _unknown_names(study: Study, method: MethodSettings, place: Place) -> Iterator[tuple[Place, str, str]]:
    for key in _COHORT_LISTS:
        listed = getattr(method, key, None) or []
        for name in listed:
            if name not in study.cohorts:
                yield (*place, key), f"there is no cohort '{name}'", suggestion(name, study.cohorts)
        if len(set(listed)) < len(listed):
            yield (*place, key), "a cohort is listed twice", "list it once"

    cohorts, needs = study.cohorts.values(), method.needs()
    producers = {variable: other for other in study.methods.values() for variable in other.yields()}
    earlier = {name for name, other in producers.items() if TIERS.index(other.tier) < TIERS.index(method.tier)}
    variables = _ALWAYS_THERE.union(earlier, *(cohort.variable_names() for cohort in cohorts))
    for what, names, known in (
        ("variable", (*needs.variables, *needs.optional), variables),
        ("feature set", needs.features, {name for cohort in cohorts for name in cohort.feature_set_names()}),
        ("image set", needs.images, {name for cohort in cohorts for name in cohort.images}),
    ):
        for name in dict.fromkeys(names):
            if name in known or name in method.assumed() or (name == AGE_AT_SCAN and name in needs.optional):
                continue
            if what == "variable" and name in producers:
                cause = f"'{name}' is computed in the {producers[name].tier} tier, which does not come before this one"
                yield place, cause, f"name only variables of an earlier tier ({' → '.join(TIERS)})"
            else:
                yield place, f"no cohort has the {what} '{name}'", f"map it in a cohort, or {suggestion(name, known)}"
