"""What one table's headers and cells suggest. Whatever would be a guess is left to its owner, and marked."""

import re
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from cogspan.cohorts.drafting.survey import Survey
from cogspan.cohorts.settings import AGE_AT_SCAN, RESERVED, STANDARD
from cogspan.readers import freesurfer
from cogspan.readers.settings import WAVE
from cogspan.readers.sheet import fold
from cogspan.readers.spellings import DATE_LIKE, dashed_dates, parse_dates, parse_numbers
from cogspan.readers.values import SEXES

# Each role's headers, with everything but letters and digits taken out. The earlier pattern is the better sign.
_ROLES = {
    "participant": (
        r"(participant|subject|subj|sub|record|patient|person)(id|no|nr|number|code)?|studyid",
        r"[rep]?id|ptid|seqn",
        r"(rand|case|user|pat|pt|nacc|mri|scan)id",
    ),
    "visit": (r"(visit|session|wave|timepoint|period|event)(id|no|nr|num|number|code|name)?|viscode2?",),
    "age": (r"age(y|yrs?|years?|inyears)?", r"age(at)?(visit|test|testing|cog\w*|exam|session)|ridageyr", r"age\d.*"),
    AGE_AT_SCAN: (r"age(at)?(mri|scan)|(mri|scan)age",),
    "sex": (r"sex|gender", r"mf|ptgender|riagendr|male|female|sex\w{1,8}"),
    "site": (r"(site|cent(er|re)|scanner)(id|name|code)?", r"scannerserialnumber"),
    "born": (r"dob|birthdate|dateofbirth",),
    "date": (r"(visit|exam|test|assessment)?date|dateof(visit|test)|acqtime",),
}
_HEALTHY = re.compile(r"(?i)(healthy ?)?controls?|healthy|normal|non-?demented|cn|hc|cu")
_PRESETS = {
    "adnimerge": ("rid", "viscode", "age", "years_bl"),
    "nacc": ("naccid", "naccvnum", "naccage"),
    "redcap": ("record_id", "redcap_event_name"),
}
_BIOBANK_ID = re.compile(r"(participant\.|f\.|n_)?eid|participant id")
_BIOBANK_FIELD = re.compile(r"\d+-\d\.\d+|f\.\d+\.\d\.\d+|n_\d+_\d_\d+|(participant\.)?p\d+_i\d.*|.* \| instance \d.*")
_WAVE_SUFFIX = re.compile(r"(.+[_. -](?:wave|visit|w|v|t)_?)(\d{1,2})", re.IGNORECASE)
_REGIONAL = re.compile(r"(?i)^(left|right|[lr]h?)[._-]|[._-](vol|volume|thickness|thickavg|area|surfavg)$")
_FREESURFER_SETS = {
    "thickness": {"match": "[lr]h_.*_thickness"},
    "area": {"match": "[lr]h_.*_area"},
    "volume": {"match": "[lr]h_.*_volume"},
    "subcortical": {
        "match": "(Left|Right)-.*|[34]..-Ventricle|Brain-Stem|CC_.*",
        "exclude": ".*(vessel|hypointensities)",
    },
}
_MOST_VARIABLES = 40
_MOST_LEVELS = 12
_FEWEST_FEATURES = 5


@dataclass
class Entry:
    """A line of the draft. One that is not active is written as a comment."""

    value: Any
    is_active: bool = True
    doubt: str | None = None
    note: str | None = None


@dataclass
class TableDraft:
    survey: Survey
    keys: dict[str, Entry] = field(default_factory=dict)
    columns: dict[str, Entry] = field(default_factory=dict)
    features: dict[str, Entry] = field(default_factory=dict)
    derived: dict[str, Entry] = field(default_factory=dict)
    brain_sets: set[str] = field(default_factory=set)
    ids: pl.Series | None = None
    reference: str | None = None
    is_active: bool = True
    doubts: list[str] = field(default_factory=list)

    @property
    def has_visits(self) -> bool:
        return "visit" in self.keys or "preset" in self.keys or WAVE in self.survey.path


def variable_name(header: str) -> str:
    name = re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", header)).strip("_").lower()[:56]
    if not name[:1].isalpha():
        return f"x{name}"
    return f"{name}_column" if name in (*RESERVED, *STANDARD, AGE_AT_SCAN) else name


def draft_table(survey: Survey) -> TableDraft:
    draft = TableDraft(survey, doubts=list(survey.doubts))
    if survey.sheet:
        draft.keys["sheet"] = Entry(survey.sheet)
    if preset := _preset(survey.headers):
        draft.keys["preset"] = Entry(preset, note="keys given here override the preset's")
        if preset != "redcap":
            return draft
    sources, waves = _sources(survey)
    _draft_keys(draft, sources, waves)
    if preset:
        is_plumbing = re.compile(r"(?i)redcap_.*|.*_complete").fullmatch
        sources = {name: header for name, header in sources.items() if not is_plumbing(name)}
    _draft_standard(draft, sources)
    if survey.path.endswith(".stats") or any(map(_is_freesurfer, survey.headers)):
        _draft_freesurfer(draft, sources)
    _draft_others(draft, sources)
    draft.reference = _reference(draft)
    return draft


def _reference(draft: TableDraft) -> str | None:
    """A condition for the healthy visits, where a column plainly has one."""
    active = {name: entry.value for name, entry in draft.columns.items() if entry.is_active}
    for name, header in active.items():
        is_diagnosis = re.fullmatch(r"diagnosis|dx|group|status", name) and isinstance(header, str)
        if is_diagnosis and (healthy := sorted(filter(_HEALTHY.fullmatch, _cells(draft.survey, header).unique()))):
            return f"\"{name}\" = '{healthy[0]}'" if name == "group" else f"{name} = '{healthy[0]}'"
    return "coalesce(cdr, 0) = 0" if "cdr" in active else None


def _preset(headers: list[str]) -> str | None:
    folded = {fold(header) for header in headers}
    if any(map(_BIOBANK_ID.fullmatch, folded)) and any(map(_BIOBANK_FIELD.fullmatch, folded)):
        return "ukbiobank"
    return next((name for name, signs in _PRESETS.items() if folded.issuperset(signs)), None)


def _is_freesurfer(header: str) -> bool:
    return freesurfer.is_id_header(header) or header in ("lh_bankssts_thickness", "Left-Inf-Lat-Vent")


def _sources(survey: Survey) -> tuple[dict[str, str], list[int]]:
    """What could become a variable, by its name without any wave, and the table's waves."""
    matches = {header: _WAVE_SUFFIX.fullmatch(header) for header in survey.headers}
    stems: dict[str, list[int]] = {}
    for match in filter(None, matches.values()):
        stems.setdefault(match[1], []).append(int(match[2]))
    repeated = {re.sub(r"(?i)[_. -](wave|visit|w|v|t)_?$", "", stem): stem for stem in stems}
    is_wide = any(len(stems[stem]) > 1 and "age" in name.lower() for name, stem in repeated.items())
    if not is_wide:
        return {header: header for header in survey.headers}, []
    sources = {header: header for header, match in matches.items() if not match}
    waves = sorted({wave for found in stems.values() for wave in found})
    return {name: stem + WAVE for name, stem in repeated.items()} | sources, waves


def _cells(survey: Survey, header: str) -> pl.Series:
    pattern = re.escape(header).replace(re.escape(WAVE), r"\d+")
    names = [name for name in survey.cells if re.fullmatch(pattern, name)] if WAVE in header else [header]
    found = [survey.cells[name] for name in names if name in survey.cells]
    return pl.concat(found).drop_nulls() if found else pl.Series(dtype=pl.String)


def _take(sources: dict[str, str], role: str) -> str | None:
    for pattern in _ROLES[role]:
        for name in sources:
            if re.fullmatch(pattern, re.sub(r"[\W_]", "", name.lower())):
                return sources.pop(name)
    return None


def _draft_keys(draft: TableDraft, sources: dict[str, str], waves: list[int]) -> None:
    survey = draft.survey
    if "{participant}" not in survey.path:
        first = survey.headers[0]
        header = sources.pop(first) if freesurfer.is_id_header(first) else _take(sources, "participant")
        doubt = None if header else "no header says which column holds the ids, so the first was taken"
        header = header or sources.pop(first, first)
        draft.keys["participant"], draft.ids = Entry(header, doubt=doubt), _cells(survey, header)
    if waves:
        draft.keys["visit"] = Entry({"waves": waves}, note="{visit} in a header stands for each of these")
    elif visit := _take(sources, "visit"):
        draft.keys["visit"] = Entry(visit)


def _draft_standard(draft: TableDraft, sources: dict[str, str]) -> None:
    survey = draft.survey
    for role in ("age", AGE_AT_SCAN):
        if header := _take(sources, role):
            cells = _cells(survey, header)
            numbers, entry = parse_numbers(cells), Entry(header)
            if numbers.null_count() > 0.05 * len(cells):
                example = cells.filter(numbers.is_null())[0]
                entry.doubt = f"'{header}' holds text such as '{example}'. Give each text its years under `levels`"
            elif numbers.count() and (numbers > 125).sum() > len(numbers) / 2:
                entry = Entry({"column": header, "divide_by": 12}, False, f"'{header}' is not in years. Months?")
            draft.columns[role] = entry
    if AGE_AT_SCAN in draft.columns and "age" not in draft.columns:
        draft.columns["age"] = draft.columns.pop(AGE_AT_SCAN)
    if header := _take(sources, "sex"):
        codes = sorted(_cells(survey, header).unique())
        if header in survey.labelled or all(fold(code) in SEXES for code in codes):
            draft.columns["sex"] = Entry(header)
        else:
            levels = {code: SEXES.get(fold(code), "?") for code in codes[:_MOST_LEVELS]}
            draft.columns["sex"] = Entry(
                {"column": header, "levels": levels}, False, "say which code is female and which male"
            )
    if header := _take(sources, "site"):
        draft.columns["site"] = Entry(header)
    dates = dict(sources)
    if "age" not in draft.columns and (born := _take(dates, "born")) and (seen := _take(dates, "date")):
        for name, header in (("born", born), ("seen", seen)):
            draft.columns[name] = _other(survey, header)
        sources.clear()
        sources.update(dates)
        is_active = draft.columns["born"].is_active and draft.columns["seen"].is_active
        draft.derived["age"] = Entry("years_between(born, seen)", is_active)
    if draft.ids is not None and "visit" not in draft.keys and draft.ids.n_unique() < 0.8 * len(draft.ids):
        if order := draft.columns.get("age") or draft.columns.get("seen"):
            column = order.value if isinstance(order.value, str) else order.value["column"]
            draft.keys["visit"] = Entry(
                {"order_by": column}, doubt="people have several rows, and no header names the visit"
            )
        else:
            draft.is_active = False
            draft.doubts.append("people have several rows. Say which visit each is with `visit`")


def _draft_freesurfer(draft: TableDraft, sources: dict[str, str]) -> None:
    for name, chosen in _FREESURFER_SETS.items():
        if any(re.fullmatch(chosen["match"], header) for header in sources):
            draft.features[name] = Entry(chosen if len(chosen) > 1 else chosen["match"])
            draft.brain_sets.add(name)
    if head_size := next((header for header in sources if freesurfer.current_name(header) == "eTIV"), None):
        draft.columns["icv"] = Entry(head_size)
    sources.clear()


def _is_numeric(survey: Survey, header: str) -> bool:
    cells = _cells(survey, header)
    return parse_numbers(cells).null_count() == 0 and (cells.len() > 0 or header not in survey.cells)


def _draft_others(draft: TableDraft, sources: dict[str, str]) -> None:
    survey = draft.survey
    numeric = {name: header for name, header in sources.items() if _is_numeric(survey, header)}
    regional = [name for name in numeric if _REGIONAL.search(name)]
    is_measures_only = not {"age", "sex"} & {*draft.columns, *draft.derived} and len(numeric) >= _FEWEST_FEATURES
    if len(regional) >= _FEWEST_FEATURES:
        name, chosen = "regions", regional
        draft.brain_sets.add(name)
    elif is_measures_only or len(numeric) > _MOST_VARIABLES:
        name, chosen = variable_name(survey.sheet or survey.path.rpartition("/")[2].partition(".")[0]), list(numeric)
    else:
        name, chosen = "", []
    if chosen:
        others = [header for header in survey.headers if header not in chosen]
        is_short = (
            len(chosen) <= _MOST_VARIABLES or len(others) > len(chosen) or "waves" in str(draft.keys.get("visit"))
        )
        source = [numeric[name] for name in chosen] if is_short else {"match": ".*", "exclude": others}
        doubt = (
            None if chosen is regional else "these are all the columns of numbers. Keep those that a model should see"
        )
        draft.features[name] = Entry(source, doubt=doubt)
    rest = [name for name in sources if name not in set(chosen)]
    for name in rest[:_MOST_VARIABLES]:
        draft.columns.setdefault(variable_name(name), _other(survey, sources[name]))
    if len(rest) > _MOST_VARIABLES:
        draft.doubts.append(f"{len(rest) - _MOST_VARIABLES:,} more columns are not listed. Add those that you need")


def _other(survey: Survey, header: str) -> Entry:
    cells = _cells(survey, header)
    numbers = parse_numbers(cells).count()
    if cells.is_empty() or numbers == len(cells):
        return Entry(header, not cells.is_empty())
    if dashed_dates(cells).str.contains(DATE_LIKE).all():
        if parse_dates(cells, pl.repeat("", len(cells), eager=True), None)[1].any():
            return Entry({"column": header, "date_format": "%d/%m/%Y"}, False, "say how these dates are written")
        return Entry({"column": header, "type": "date"})
    if 2 * numbers >= len(cells):
        texts = sorted(cells.filter(parse_numbers(cells).is_null()).unique())[:_MOST_LEVELS]
        return Entry(
            {"column": header, "missing": texts}, False, "numbers mixed with text. Does the text mean missing?"
        )
    # Text with many values is more likely a name or a remark than a variable, and should stay out of results.
    return Entry(header, cells.n_unique() <= min(_MOST_LEVELS, len(cells) / 2))
