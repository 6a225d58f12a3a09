"""Numbers and dates as people write them. Where a spelling has two readings, nothing is guessed."""

import re
from collections.abc import Sequence

import polars as pl

from cogspan.errors import InputError, Problem
from cogspan.readers.sheet import INVISIBLE, LINE, fold

_SIGN = r"^\s*[<>]?[-+−]?"
_NAMED_MONTHS = ("%d-%b-%Y", "%d%b%Y", "%b-%d-%Y", "%d-%B-%Y", "%B-%d-%Y", "%Y-%b-%d")
_EXCEL_DAYS_TO_1970 = 25_569
_TIME_OF_DAY = r"(?i)[T :]+\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[ap]m)?\s*(?:Z|UTC|[-+]\d\d:?\d\d)?$"
DATE_LIKE = r"(?i)^(?:\d{1,4}-\d{1,2}-\d{1,4}|\d{1,2}-?[a-z]{3,9}-?\d{2,4}|[a-z]{3,9}-\d{1,2}-\d{4})$"


def as_text(values: pl.Series) -> pl.Series:
    """Cells as a person would type them: a whole number has no `.0`."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def level_key(level: str) -> str:
    """The form in which codes are compared: `1`, `01`, `1.0` and `TRUE` are one code, and so are `Left` and `left `."""
    key = fold(level)
    if re.fullmatch(r"[-+]?\d{1,15}(?:[.,]\d+)?", key):
        return repr(float(key.replace(",", ".")) + 0).removesuffix(".0")
    return {"true": "1", "false": "0"}.get(key, key)


def plain(values: pl.Series) -> pl.Series:
    """A column of any library's type as text or Float64, which is all that the rest of the reading meets."""
    if values.dtype == pl.Float32:
        # By its shortest spelling, so that 2.435 does not become 2.434999942779541.
        return values.cast(pl.String).cast(pl.Float64)
    if values.dtype.is_integer() and (values.cast(pl.Float64).abs() >= 2**53).any():
        return values.cast(pl.String)
    if values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null):
        return values.cast(pl.Float64)
    return values.cast(pl.String)


def _grouped(mark: str) -> str:
    return rf"{_SIGN}[1-9]\d{{0,2}}(?:{re.escape(mark)}\d{{3}})+"


def _shows_decimal(cells: pl.Expr, mark: str) -> pl.Expr:
    """True for a number that can only be read with this decimal mark."""
    other, escaped = "," if mark == "." else ".", re.escape(mark)
    with_decimals = cells.str.contains(rf"{_SIGN}[\d\s'’]*{escaped}\d+(?:[eE][-+]?\d+)?\s*$")
    both_marks = cells.str.contains(rf"{_grouped(other)}(?:{escaped}\d+|{re.escape(other)}\d{{3}})\s*$")
    return (with_decimals & ~cells.str.contains(rf"{_grouped(mark)}\s*$")) | both_marks


def with_decimal_points(
    cells: pl.DataFrame, headers: dict[str, str], decimal: str | None, *, is_text: bool, file: str
) -> pl.DataFrame:
    """One file's cells, with the numbers in these text columns respelled as `1234.5`."""
    columns = [name for name, dtype in cells.schema.items() if name in headers and dtype == pl.String]
    if not columns:
        return cells
    has_comma = cells.select(pl.col(columns).str.contains(",", literal=True).any())
    # A workbook's true numbers come with a point, whatever its owner's locale.
    points_group = decimal == "," and is_text
    touched = columns if points_group else [column.name for column in has_comma.iter_columns() if column.any()]
    if not touched:
        return cells

    def anywhere(test: pl.Expr) -> bool:
        return any(cells.select(test.any()).row(0))

    if decimal is None:
        shows_comma = anywhere(_shows_decimal(pl.col(touched), ","))
        shows_point = is_text and anywhere(_shows_decimal(pl.col(columns), "."))
        open_marks = {(True, False): "." if is_text else "", (False, True): "", (True, True): ".,"}
        for mark in open_marks.get((shows_comma, shows_point), ","):
            _refuse_open_numbers(cells, {name: headers[name] for name in columns}, mark, file)
        decimal = "," if shows_comma else "."
        points_group = False

    def respelled(name: str) -> pl.Expr:
        cell = pl.col(name)
        if decimal == ".":
            is_number = cell.str.contains(rf"{_grouped(',')}(?:\.\d+)?\s*$")
            return pl.when(is_number).then(cell.str.replace_all(",", "", literal=True)).otherwise(cell)
        is_number = _shows_decimal(cell, ",") | cell.str.contains(rf"{_grouped('.' if points_group else ',')}\s*$")
        is_number |= cell.str.contains(rf"{_SIGN}\d+,\d+\s*$")
        pointed = cell.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
        return pl.when(is_number).then(pointed).otherwise(cell)

    return cells.with_columns(map(respelled, touched))


def _refuse_open_numbers(cells: pl.DataFrame, headers: dict[str, str], mark: str, file: str) -> None:
    is_open = cells.select(pl.col(list(headers)).str.contains(rf"{_SIGN}[1-9]\d{{0,2}}{re.escape(mark)}\d{{3}}\s*$"))
    for column in is_open.iter_columns():
        if column.any():
            row = cells.filter(column).row(0, named=True)
            cause = f"in column '{headers[column.name]}', the '{mark}' could mark either decimals or thousands"
            fix = "give the table `decimal: ','` or `decimal: '.'`"
            raise InputError(Problem(file, cause, fix, row[LINE] or None, f"'{row[column.name]}'"))


def parse_numbers(cells: pl.Series) -> pl.Series:
    """Float64, with null for whatever is not a number."""
    numbers = cells.cast(pl.Float64, strict=False).rechunk() if cells.dtype == pl.String else cells
    if numbers.null_count() == cells.null_count():
        return numbers
    unread = (numbers.is_null() & (cells != "")).arg_true()
    if unread.is_empty():  # Only blanks. In a wide table, the patterns below would be compiled for every column.
        return numbers
    tidied = cells.gather(unread).str.normalize("NFKC").str.strip_chars().str.strip_chars(INVISIBLE)
    tidied = tidied.str.replace("−", "-", literal=True).str.to_lowercase().replace({"true": "1", "false": "0"})
    is_grouped = tidied.str.contains(r"^[-+]?\d{1,3}(?:[\s'’]\d{3})+(?:\.\d+)?$")
    tidied = tidied.str.replace_all(r"[\s'’]", "").zip_with(is_grouped, tidied)
    return numbers.scatter(unread, tidied.cast(pl.Float64, strict=False))


def dashed_dates(cells: pl.Series) -> pl.Series:
    """Dates without their time of day, and with a dash between their parts."""
    days = cells.str.strip_chars().str.replace(_TIME_OF_DAY, "")
    return days.str.replace_all(r"[\s/.,-]+", "-")


def parse_dates(cells: pl.Series, files: pl.Series, date_format: str | None) -> tuple[pl.Series, pl.Series]:
    """The dates, null where there is none, and which cells have two readings.

    Whether day or month comes first is settled for each file on its own, by a date that has only one reading.
    """

    def in_forms(column: str, forms: Sequence[str]) -> pl.Expr:
        return pl.coalesce(pl.col(column).str.to_date(form, strict=False) for form in forms)

    dashed = dashed_dates(cells).str.replace(r"^(\d{4})(\d\d)(\d\d)$", "${1}-${2}-${3}")
    frame = pl.DataFrame({"file": files, "typed": cells.str.strip_chars(), "dashed": dashed})
    has_year = pl.col("dashed").str.contains(r"^\d{4}-|\d{4}$")
    year_first = pl.when(pl.col("dashed").str.contains(r"^\d{4}-")).then(in_forms("dashed", ["%Y-%m-%d"]))
    certain = pl.coalesce(year_first, pl.when(has_year).then(in_forms("dashed", _NAMED_MONTHS)))
    if date_format == "excel":
        days = (parse_numbers(cells).floor() - _EXCEL_DAYS_TO_1970).cast(pl.Int32, strict=False)
        days = days.set(~days.is_between(-_EXCEL_DAYS_TO_1970 + 61, 100_000).fill_null(False), None)
        return frame.select(pl.coalesce(certain, days.cast(pl.Date))).to_series(), pl.repeat(
            False, len(days), eager=True
        )
    if date_format:
        frame = frame.with_columns(day=pl.col("typed").str.replace(_TIME_OF_DAY, ""))
        declared = pl.coalesce(in_forms("typed", [date_format]), in_forms("day", [date_format]))
        dates = frame.select(pl.coalesce(pl.when(declared.dt.year() > 999).then(declared), certain)).to_series()
        return dates, pl.repeat(False, len(dates), eager=True)
    year_last = pl.when(pl.col("dashed").str.contains(r"-\d{4}$"))
    frame = frame.with_columns(
        certain=certain,
        day_first=year_last.then(in_forms("dashed", ["%d-%m-%Y"])),
        month_first=year_last.then(in_forms("dashed", ["%m-%d-%Y"])),
    )
    day_first, month_first = pl.col("day_first"), pl.col("month_first")
    shows_day = (day_first.is_not_null() & month_first.is_null()).any().over("file")
    shows_month = (month_first.is_not_null() & day_first.is_null()).any().over("file")
    settled = (
        pl.when((shows_day & ~shows_month) | (day_first == month_first))
        .then(day_first)
        .when(shows_month & ~shows_day)
        .then(month_first)
    )
    is_unsettled = (shows_day == shows_month) & pl.coalesce(day_first, month_first).is_not_null() & settled.is_null()
    lacks_century = ~has_year & pl.col("dashed").str.contains(DATE_LIKE)
    found = frame.select(date=pl.coalesce("certain", settled), is_open=(is_unsettled | lacks_century).fill_null(False))
    return found["date"], found["is_open"]
