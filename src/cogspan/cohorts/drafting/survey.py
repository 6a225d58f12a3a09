"""What data files show about themselves: which belong together, and what each column holds."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from cogspan.errors import InputError, Problem
from cogspan.readers import freesurfer
from cogspan.readers.formats import SUFFIXES, WORKBOOKS, open_sheet, reading
from cogspan.readers.paths import File, is_delivery
from cogspan.readers.settings import FileSettings
from cogspan.readers.sheet import LINE, Sheet, tidy
from cogspan.readers.spellings import as_text, plain, with_decimal_points
from cogspan.readers.values import without_blanks
from cogspan.readers.workbooks import sheet_names

_USUAL_STATS = ("aseg.stats", "lh.aparc.stats", "rh.aparc.stats")
_BIDS_PARTICIPANT, _BIDS_SESSION = re.compile(r"sub-[a-zA-Z0-9]+"), re.compile(r"ses-[a-zA-Z0-9]+")
_MOST_COLUMNS_LOOKED_INTO = 3_000
_LARGE_BYTES = 200 << 20
_MOST_FILES_LOOKED_INTO = 300


@dataclass
class Survey:
    """One table, as far as its files show it."""

    path: str
    """As the study file will spell it."""
    headers: list[str]
    cells: dict[str, pl.Series]
    """As text, by header. A very large file shows only its first columns."""
    labelled: set[str] = field(default_factory=set)
    sheet: str | None = None
    doubts: list[str] = field(default_factory=list)


def survey(paths: list[Path], folder: Path) -> tuple[list[Survey], list[Problem]]:
    """The tables among these files and folders, with paths relative to `folder`, and the files that cannot be read."""
    groups: dict[str, list[File]] = {}
    for path in _data_files(paths):
        is_related = path.parts[:2] == folder.parts[:2]
        name = (Path(os.path.relpath(path, folder)) if is_related else path).as_posix()
        groups.setdefault(_with_placeholders(name), []).append(File(path, name))
    surveys: list[Survey] = []
    problems: list[Problem] = []
    for pattern, files in groups.items():
        try:
            with reading(files[0].name):
                surveys += _surveys(pattern, files[:_MOST_FILES_LOOKED_INTO])
        except InputError as error:
            problems += error.problems
    return surveys, problems


def _data_files(paths: list[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not path.exists():
            raise InputError(Problem(path, "there is no such file or folder", "check its path"))
        inside = sorted(path.rglob("*")) if path.is_dir() else []
        files += [file for file in inside if _is_table(file.relative_to(path))] if path.is_dir() else [path]
    return list(dict.fromkeys(file.resolve() for file in files if is_delivery(file)))


def _is_table(path: Path) -> bool:
    if any(part.startswith(".") or part in ("results", "sourcedata", "fsaverage") for part in path.parts):
        return False
    if path.suffix == ".stats":
        return path.name in _USUAL_STATS
    is_about_scans = path.name.startswith("sub-") and not path.name.endswith("_sessions.tsv")
    is_prose = path.stem.lower() in ("readme", "license", "licence", "changes")
    return Path(path.name.removesuffix(".gz")).suffix.lower() in SUFFIXES and not is_about_scans and not is_prose


def _with_placeholders(name: str) -> str:
    """Per-person files are one table."""
    parts = name.split("/")
    if name.endswith(".stats") and len(parts) >= 3 and parts[-2] == "stats":
        is_by_session = _BIDS_PARTICIPANT.match(parts[-3]) and _BIDS_SESSION.search(parts[-3])
        if not is_by_session and not _BIDS_SESSION.fullmatch(parts[-3]):
            parts[-3] = "{participant}"
        name = "/".join([*parts[:-1], "*h.aparc.stats" if "h.aparc." in parts[-1] else parts[-1]])
    elif not name.endswith("_sessions.tsv"):
        return name
    return _BIDS_SESSION.sub("{visit}", _BIDS_PARTICIPANT.sub("{participant}", name))


def _surveys(pattern: str, files: list[File]) -> list[Survey]:
    if pattern.endswith(".stats"):
        return [_look_into(pattern, [freesurfer.open_stats(files)], files[0])]
    names: list[str | None] = [*sheet_names(files[0])] if files[0].path.suffix.lower() in WORKBOOKS else [None]
    surveys = []
    for name in names:
        try:
            sheets = [open_sheet(file, FileSettings(sheet=name), lambda _: 0) for file in files]
            surveys.append(_look_into(pattern, [freesurfer.in_usual_shape(sheet) for sheet in sheets], files[0]))
        except InputError:
            if len(names) == 1:
                raise
            continue
        surveys[-1].sheet = name if len(names) > 1 else None
    return surveys


def _look_into(pattern: str, sheets: list[Sheet], first: File) -> Survey:
    found = Survey(pattern, [], {})
    frames = []
    for sheet in sheets:
        positions = {tidy(header): at for at, header in reversed(list(enumerate(sheet.headers))) if tidy(header)}
        headers = sorted(positions, key=positions.__getitem__)
        found.headers += headers
        found.labelled |= {header for header in headers if sheet.labels.get(positions[header])}
        shown = headers[: 60 if first.path.stat().st_size > _LARGE_BYTES else _MOST_COLUMNS_LOOKED_INTO]
        cells = sheet.read([positions[header] for header in shown], ())
        cells = pl.DataFrame([column if column.name == LINE else plain(column) for column in cells.iter_columns()])
        names = {str(positions[header]): header for header in shown}
        try:
            cells = with_decimal_points(cells, names, None, is_text=sheet.is_text, file=first.name)
        except InputError as error:
            found.doubts.append(f"{error.problems[0].cause}: {error.problems[0].fix}")
            cells = with_decimal_points(cells, names, ",", is_text=False, file=first.name)
        frames.append(pl.DataFrame([without_blanks(as_text(cells[at])).alias(header) for at, header in names.items()]))
    found.headers = list(dict.fromkeys(found.headers))
    cells = pl.concat(frames, how="diagonal")
    if cells.is_empty():
        raise InputError(Problem(first.name, "the table is empty: it has a header but no rows", "export it again"))
    found.cells = cells.filter(pl.any_horizontal(pl.all().is_not_null())).to_dict()
    return found
