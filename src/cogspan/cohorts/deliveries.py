"""The files of a table, and tables that share a column, compared with each other."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from cogspan.cohorts import scales
from cogspan.cohorts.plausibility import CODES
from cogspan.errors import Problem, some_of
from cogspan.readers.findings import FILE, KEYS, PERSON, Findings
from cogspan.readers.headers import Slot
from cogspan.readers.rows import Rows
from cogspan.readers.sheet import columns_of

SAME_COLUMNS, SAME_SCALE, NO_SHIFT = "deliveries_have_same_columns", "deliveries_on_one_scale", "deliveries_agree"
_FEWEST_FOR_A_UNIT = 3
_FEWEST_FOR_A_SHIFT = 15
_MOST_FOR_A_SHIFT = 2_000
_SMALLEST_SHIFT = 0.5
_FALSE_ALARMS = 0.001
_SURELY_A_UNIT = 50


def check_columns(rows: Rows, findings: Findings) -> None:
    """A file may lack a column that other files give its visits, as FreeSurfer's tables do. Else it has lost it."""
    contents = rows.files_by_content
    if len(contents) < 2:
        return
    visits = {content: rows.cells.select(*KEYS, FILE).filter(pl.col(FILE).is_in(f)) for content, f in contents.items()}
    for content, own in visits.items():
        by_source: dict[tuple[frozenset[Slot], ...], list[Slot]] = {}
        for slot in rows.slots:
            if slot not in content:
                by_source.setdefault(tuple(other for other in contents if slot in other), []).append(slot)
        for sources, slots in by_source.items():
            if not sources:
                continue
            lacking = own.join(pl.concat(visits[source] for source in sources), KEYS, "anti", nulls_equal=True)
            sets = {slot.feature_set for slot in content}
            for slot in slots if lacking.height else ():
                request, chosen = rows.requests[slot], rows.table.features.get(slot.feature_set)
                is_needed = request.is_required or (chosen and not chosen.optional and slot.feature_set not in sets)
                if is_needed and 2 * lacking.height > own.height:
                    what = f"column '{request.header}'" if request.is_required else f"features of '{slot.feature_set}'"
                    fix = "restore it, or mark it `optional: true` if some deliveries are meant to lack it"
                    cause = f"it lacks the {what} that other files of '{rows.table.path}' have"
                    findings.problems.append(Problem(lacking[FILE][0], cause, fix))
                else:
                    findings.list_rows(lacking, "the file lacks a column that other files have", request.spelling)
                    findings.doubt(SAME_COLUMNS, request.spelling)


@dataclass(frozen=True)
class Measures:
    """One table's numbers: `FILE`, `PERSON`, and columns named alike in every table."""

    values: pl.DataFrame
    names: dict[str, str]
    strict: set[str]
    """The features and ages. Another variable, such as days since entry, can really grow tenfold between files."""


def check_units(tables: Sequence[Measures], findings: Findings) -> None:
    """Refuse a file whose column is in another unit than the same column of the largest file."""
    names = {column: name for table in tables for column, name in table.names.items()}
    strict = {column for table in tables for column in table.strict}
    deliveries = [delivery for table in tables for delivery in _deliveries(table.values)]
    deliveries.sort(key=lambda delivery: (-delivery.height, delivery[FILE][0]))
    standards: dict[str, tuple[pl.DataFrame, float]] = {}
    seen = Counter(column for delivery in deliveries for column in delivery.columns)
    shared = {column for column, count in seen.items() if count > 1} - {FILE}
    for delivery in deliveries:
        found: dict[str, list[scales.Mismatch]] = {}
        columns = [column for column in delivery.columns if column in shared]
        sizes = delivery.select(pl.col(columns).abs().replace(0, None).median()).row(0) if columns else ()
        for column, size in zip(columns, sizes, strict=True):
            if size is None:
                continue
            standard, usual = standards.setdefault(column, (delivery, size))
            if not usual / 4 < size < usual * 4:
                theirs, ours = (_without_codes(frame[column]).to_frame(names[column]) for frame in (standard, delivery))
                for mismatch in scales.mismatches(scales.profile(theirs), ours) if ours.height else ():
                    if column in strict or not 1 / _SURELY_A_UNIT < mismatch.ratio < _SURELY_A_UNIT:
                        found.setdefault(standard[FILE][0], []).append(mismatch)
                    else:
                        findings.doubt(SAME_SCALE, names[column])
        for other, mismatches in found.items():
            cause = f"it seems to use another unit than {other}: {scales.describe(mismatches)}"
            fix = (
                "convert one of them, or list it as a table of its own with `divide_by`; "
                "if the difference is real, declare a `range` that holds both"
            )
            findings.problems.append(Problem(delivery[FILE][0], cause, fix))


def _deliveries(values: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """The files that hold several people. One person's visits say nothing about a unit."""
    people = columns_of(values, [FILE, PERSON]).select(pl.col(PERSON).n_unique().over(FILE)).to_series()
    if (is_group := people >= _FEWEST_FOR_A_UNIT).any():
        values = values.drop(PERSON)
        yield from [values] if values[FILE].n_unique() == 1 else values.filter(is_group).partition_by(FILE)


def _without_codes(values: pl.Series) -> pl.Series:
    return values.filter(~values.is_in([*CODES.tolist(), *map(float, range(-9, 0))]))


def check_shift(name: str, features: pl.DataFrame, visits: pl.DataFrame, findings: Findings) -> None:
    """Flag a file whose features differ from the largest file's by more than its people's age, sex and site explain.

    `visits` has the keys, `FILE` and the variables for each row of `features`.
    """
    sizes_of_files = visits.filter(pl.col("age").is_not_null())[FILE].drop_nulls().value_counts(name="rows")
    large = sizes_of_files.filter(pl.col("rows") >= _FEWEST_FOR_A_SHIFT)
    files = large.sort("rows", FILE, descending=[True, False])[FILE]
    if len(files) < 2:
        return
    from scipy.special import stdtrit

    def rows_of(file: str) -> np.ndarray:
        rows = ((visits[FILE] == file) & visits["age"].is_not_null()).arg_true().to_numpy()
        return rows[:: -(-len(rows) // _MOST_FOR_A_SHIFT)]

    findings.doubts.setdefault(NO_SHIFT, set())
    standard = rows_of(files[0])
    for file in files[1:]:
        rows = np.concatenate([standard, rows_of(file)])
        values = features[rows].to_numpy(writable=True)
        sizes, t, freedom = _shifts(values, np.arange(len(rows)) >= len(standard), visits[rows])
        critical = stdtrit(freedom, 1 - _FALSE_ALARMS / (2 * features.width * len(files)))
        is_shifted = (np.abs(sizes) > _SMALLEST_SHIFT) & (np.abs(t) > critical)
        if is_shifted.any():
            shifted = [column for column, flag in zip(features.columns, is_shifted, strict=True) if flag]
            detail = (
                f"In {file}, {len(shifted):,} of the {features.width:,} features of '{name}' differ from those in "
                f"{files[0]} by up to {np.abs(sizes[is_shifted]).max():.1f} SD, at the same age, sex and site: "
                f"{some_of(shifted)}. If the scanner or software changed, reprocess all scans alike, or map the "
                "version as `site` and adjust for it."
            )
            findings.checks.append((NO_SHIFT, False, detail))
            reason = "the file's features are shifted against the largest file's; they are kept"
            findings.list_rows(visits.filter(pl.col(FILE) == file), reason, name)


def _shifts(values: np.ndarray, is_new: np.ndarray, visits: pl.DataFrame) -> tuple[np.ndarray, ...]:
    """Per feature: the new file's adjusted difference in residual SDs, its t, and the degrees of freedom."""
    age = (visits["age"].to_numpy() - 60) / 20
    groups = visits.select(pl.col("sex", "site", "is_reference").cast(pl.String)).to_dummies().to_numpy()
    design = np.column_stack([age, age**2, groups])
    is_present = np.isfinite(values)
    counts = [is_present[side].sum(0) for side in (~is_new, is_new)]
    for side, count in zip((~is_new, is_new), counts, strict=True):
        values[side] = np.where(is_present[side], values[side], np.nansum(values[side], 0) / np.maximum(count, 1))
    both = np.column_stack([is_new, values])
    fit, _, rank, _ = np.linalg.lstsq(design, both, rcond=None)
    residuals = both - design @ fit
    new, residuals = residuals[:, 0], residuals[:, 1:]
    freedom = np.maximum(counts[0] + counts[1] - rank - 1, 1)
    # A file that is a site of its own is left to the models' site adjustment.
    if (weight := new @ new) < 2:
        return np.zeros(values.shape[1]), np.zeros(values.shape[1]), freedom
    difference = new @ residuals / weight
    spread = np.sqrt(((residuals - np.outer(new, difference)) ** 2).sum(0) / freedom)
    is_testable = (np.minimum(*counts) >= _FEWEST_FOR_A_SHIFT) & (spread > 1e-9 * np.abs(values).max(0))
    sizes = np.where(is_testable, difference / np.where(is_testable, spread, 1), 0)
    share = np.minimum(counts[0] / (~is_new).sum(), counts[1] / is_new.sum())
    return sizes, sizes * np.sqrt(weight * share), freedom
