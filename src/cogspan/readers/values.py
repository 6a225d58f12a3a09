"""From cells to numbers, levels and dates, by what the study file declares and what the cells hold."""

import polars as pl

from cogspan.cohorts.ids import part_of
from cogspan.readers.findings import FILE, Place
from cogspan.readers.settings import ColumnSettings, ValueSettings
from cogspan.readers.sheet import fold, tidy
from cogspan.readers.spellings import DATE_LIKE, as_text, dashed_dates, level_key, parse_dates, parse_numbers

BLANKS = ("", "na", "n/a", "nan", "null", ".", "<na>", "#n/a", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "\\n")
_NO_NUMBER = ("-", "--", "–", "—", "?", "none", "n.a.", "n.a", "nd", "n.d.", "missing")
SEXES = {
    **dict.fromkeys(("f", "female", "woman", "women"), "female"),
    **dict.fromkeys(("m", "male", "man", "men"), "male"),
    **dict.fromkeys(("o", "other"), "other"),
}
NUMBERS = ("age", "age_at_scan", "time")
UNREADABLE = "readable_values"
_STRAY_SHARE = 0.05
_CENSORED = r"^[<>≤≥]=?\s*(-?[\d.]+)$"
_WITH_UNIT = r"^[$€£(]?\s*-?[\d.,]+\s*(?:[%€)-]|[\p{L}/²³]{1,8})?$"
_DECLARED_MISSING = "the study file declares this value missing"


def without_blanks(cells: pl.Series, blanks: tuple[str, ...] = BLANKS) -> pl.Series:
    """Cells with no spaces around them, and null for each usual way of writing nothing."""
    if cells.dtype != pl.String:
        return cells.fill_nan(None) if cells.is_nan().any() else cells
    cells = cells.str.strip_chars()
    return cells.set(cells.str.to_lowercase().is_in(blanks).fill_null(False), None)


def read_variable(
    cells: pl.Series, labels: pl.Series | None, source: ColumnSettings, table_codes: list[str], place: Place
) -> pl.Series:
    """Float64, String or Date."""
    declared = {level_key(code) for code in source.levels or ()}
    cells = without_blanks(cells, tuple(blank for blank in BLANKS if blank not in declared or not blank))
    cells = without_codes(cells, [*source.missing, *table_codes], place)
    if source.pattern:
        parts = pl.select(part_of(pl.lit(as_text(cells)), source.pattern)).to_series()
        if parts.null_count() == len(parts):
            cause = f"the pattern '{source.pattern}' matches no cell of column '{place.header}'"
            place.refuse(cells, cells.is_not_null(), cause, "write it to fit the cells")
        place.flag(cells, cells.is_not_null() & parts.is_null(), "the cell does not match the column's pattern")
        cells, labels = without_blanks(parts), None
    is_number = source.type == "number" or place.variable in NUMBERS
    if source.levels and not is_number:
        return _by_levels(cells, labels, source, place)
    if source.levels:
        cells = _with_stand_ins(cells, source.levels, place)
    kind = source.type or _kind(cells, labels, source, place.variable)
    if kind == "number":
        return read_numbers(cells, [source], place)
    if kind == "date":
        return read_dates(cells, source.date_format, place)
    if source.range and parse_numbers(cells).null_count() == cells.null_count():
        cells = _within_range(parse_numbers(cells), source, place)
    levels = as_text(cells)
    if labels is not None:
        is_code = parse_numbers(cells).is_not_null() | (place.variable == "sex")
        levels = labels.zip_with(labels.is_not_null() & is_code & cells.is_not_null(), levels)
    return read_sex(levels, place) if place.variable == "sex" else levels


def _kind(cells: pl.Series, labels: pl.Series | None, source: ColumnSettings, variable: str) -> str:
    if variable in ("sex", "site"):
        return "categorical"
    if variable in NUMBERS or source.range or source.censored or source.divide_by != 1:
        return "number"
    if source.date_format:
        return "date"
    if not cells.count():
        return "number"
    if labels is not None and labels.filter(cells.is_not_null()).null_count() == 0:
        return "categorical"
    if cells.dtype != pl.String:
        return "number"
    present = without_blanks(cells, _NO_NUMBER).drop_nulls()
    is_number = parse_numbers(present).is_not_null()
    if is_number.all() or 2 * (is_number | present.str.contains(_CENSORED)).sum() >= len(present):
        return "number"
    if 2 * dashed_dates(present).str.contains(DATE_LIKE).sum() > len(present):
        return "date"
    # Measurements such as `12%` or `71 kg` would make a level of every person. As numbers, they get a message.
    if present.filter(present.str.contains(_WITH_UNIT)).n_unique() > max(10, present.n_unique() / 2):
        return "number"
    return "categorical"


def without_codes(cells: pl.Series, codes: list[str], place: Place) -> pl.Series:
    if not codes:
        return cells
    is_code = parse_numbers(cells).is_in(parse_numbers(pl.Series(codes)).drop_nulls().to_list())
    if cells.dtype == pl.String:
        is_code |= cells.str.strip_chars().str.to_lowercase().is_in([code.strip().lower() for code in codes])
    return place.leave_out(cells, is_code, _DECLARED_MISSING)


def read_feature(cells: pl.Series, sources: list[ValueSettings], table_codes: list[str], place: Place) -> pl.Series:
    codes = [*table_codes, *(code for source in sources for code in source.missing)]
    return read_numbers(without_codes(cells, codes, place), sources, place)


def read_numbers(cells: pl.Series, sources: list[ValueSettings], place: Place) -> pl.Series:
    """Every source's range holds. The first one sets the unit."""
    numbers = parse_numbers(cells)
    if numbers.null_count() > cells.null_count():
        censored = next((source.censored for source in sources if source.censored), None)
        numbers = _with_text(cells, numbers, censored, place)
    if not numbers.is_finite().all():
        numbers = place.leave_out(numbers.fill_nan(None), numbers.is_infinite(), "the value is infinite")
    for source in sources:
        numbers = _within_range(numbers, source, place)
    return numbers if sources[0].divide_by == 1 else numbers / sources[0].divide_by


def _with_text(cells: pl.Series, numbers: pl.Series, censored: str | None, place: Place) -> pl.Series:
    """Deal with the cells of a column of numbers that are not numbers."""
    unread = (numbers.is_null() & (cells != "")).arg_true()
    if unread.is_empty() or not (found := without_blanks(cells.gather(unread))).count():
        return numbers
    texts = pl.repeat(None, len(cells), dtype=pl.String, eager=True).scatter(unread, found)
    is_placeholder = texts.str.to_lowercase().is_in(_NO_NUMBER)
    texts = place.leave_out(texts, is_placeholder, "the cell holds a word or sign for no value")
    limits = texts.str.extract(_CENSORED).cast(pl.Float64, strict=False)
    is_censored = limits.is_not_null()
    is_text = texts.is_not_null() & ~is_censored
    if is_text.sum() > max(1, _STRAY_SHARE * numbers.count()) or (is_text.any() and not numbers.count()):
        if place.variable in NUMBERS:
            fix = "give a number of years, or say which number each text stands for under `levels`"
        else:
            fix = "list such codes under `missing`, or give a variable `type: categorical`, or `exclude` a feature"
        place.refuse(texts, is_text, f"column '{place.header}' holds text where numbers are needed", fix)
    elif is_text.any():
        place.flag(texts, is_text, "the cell is not a number")
        place.findings.doubt(UNREADABLE, place.variable)
    if censored == "limit":
        place.flag(texts, is_censored, "the value is censored, and its limit is used")
        return numbers.fill_null(limits)
    if censored == "missing":
        place.flag(texts, is_censored, "the value is censored")
    else:
        fix = "say what to make of them with `censored: limit` or `censored: missing`"
        place.refuse(texts, is_censored, f"column '{place.header}' holds censored values", fix)
    return numbers


def _within_range(numbers: pl.Series, source: ValueSettings, place: Place) -> pl.Series:
    if source.range is None:
        return numbers
    low, high = source.range
    is_outside = ~numbers.is_between(float("-inf") if low is None else low, float("inf") if high is None else high)
    if numbers.count() >= 10 and is_outside.sum() > 0.9 * numbers.count():
        cause = f"nearly all of column '{place.header}' is outside its `range`"
        place.refuse(numbers, is_outside, cause, "check the unit, and list any missing-value codes under `missing`")
    return place.leave_out(numbers, is_outside, "the value is outside the declared range")


def read_dates(cells: pl.Series, date_format: str | None, place: Place) -> pl.Series:
    cells = as_text(cells)
    try:
        dates, is_open = parse_dates(cells, place.rows[FILE], date_format)
    except pl.exceptions.PolarsError:
        dates, is_open = parse_dates(cells, place.rows[FILE], None)
        cause = f"'{date_format}' is not a date format for column '{place.header}'"
        place.refuse(cells, cells.is_not_null(), cause, "write it with %d, %m and %Y")
    fix = "give `date_format`, such as '%d/%m/%Y', '%m/%d/%y', or excel for a spreadsheet's day numbers"
    place.refuse(cells, is_open, f"the dates in column '{place.header}' can be read in more than one way", fix)
    is_unread = cells.is_not_null() & dates.is_null() & ~is_open
    if is_unread.sum() > max(1, _STRAY_SHARE * cells.count()) or not dates.count():
        place.refuse(cells, is_unread, f"column '{place.header}' holds cells that are not dates", fix)
    elif is_unread.any():
        place.flag(cells, is_unread, "the cell is not a date")
        place.findings.doubt(UNREADABLE, place.variable)
    return dates


def read_sex(levels: pl.Series, place: Place) -> pl.Series:
    known = {level: SEXES.get(fold(level)) for level in levels.drop_nulls().unique()}
    sexes = levels.replace_strict(known, default=None, return_dtype=pl.String)
    cause = f"column '{place.header}' has codes for sex that cogspan will not guess"
    fix = "say what each means under `levels`, such as `levels: {1: male, 2: female}`, or list it under `missing`"
    place.refuse(levels, levels.is_not_null() & sexes.is_null(), cause, fix)
    return sexes


def _with_stand_ins(cells: pl.Series, levels: dict[str, float | str | None], place: Place) -> pl.Series:
    """In a column of numbers, `levels` replaces some codes, such as `89+`, and leaves the other cells alone."""
    cells = without_codes(cells, [code for code, level in levels.items() if level is None], place)
    texts, by_key = as_text(cells), {level_key(code): str(level) for code, level in levels.items()}
    return texts.replace(
        {text: by_key[key] for text in texts.drop_nulls().unique() if (key := level_key(text)) in by_key}
    )


def _by_levels(cells: pl.Series, labels: pl.Series | None, source: ColumnSettings, place: Place) -> pl.Series:
    levels = source.levels or {}
    targets = {level_key(code): level for code, level in levels.items()}
    if place.variable == "sex":
        targets = {key: SEXES.get(fold(t), t) if isinstance(t, str) else t for key, t in targets.items()}
        targets = {word: sex for word, sex in SEXES.items() if sex in targets.values()} | targets
    # An export may hold the meanings in place of the codes.
    targets = {fold(t): t for t in targets.values() if isinstance(t, str) and not t[:1].isdigit()} | targets
    codes = as_text(cells)
    meanings: dict[str, float | str | None] = {}
    spellings = pl.DataFrame({"code": codes, "label": codes if labels is None else labels.fill_null(codes)})
    for code, label in spellings.drop_nulls("code").unique().sort("code", "label").iter_rows():
        if (key := level_key(code) if level_key(code) in targets else level_key(label)) in targets:
            meanings[code] = targets[key]
    fix = "add each code to `levels`, or list it under `missing`"
    place.refuse(codes, ~codes.is_in(list(meanings)), f"column '{place.header}' has codes that `levels` lacks", fix)
    place.flag(codes, codes.is_in([code for code, level in meanings.items() if level is None]), _DECLARED_MISSING)
    is_numeric = not any(isinstance(level, str) for level in levels.values())
    if is_numeric and source.type != "categorical" and place.variable not in ("sex", "site"):
        return codes.replace_strict(meanings, default=None, return_dtype=pl.Float64)
    texts = {
        code: tidy(level) if isinstance(level, str) else level_key(str(level))
        for code, level in meanings.items()
        if level is not None
    }
    read = codes.replace_strict(texts, default=None, return_dtype=pl.String)
    return read_sex(read, place) if is_numeric and place.variable == "sex" else read
