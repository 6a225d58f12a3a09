"""Which files a table's `path` stands for."""

import glob
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cogspan.cohorts.ids import id_key, part_of
from cogspan.readers.settings import TableSettings
from cogspan.voxels.sources import matching_names, readings

_PASSING_STARTS = ("~", ".")
_PASSING_ENDS = (".tmp", ".part", ".partial", ".filepart", ".crdownload", ".swp", ".bak", ".lock", "~", "thumbs.db")


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """As the study file spells it."""
    participant: str | None = None
    visit: str | None = None
    """What the placeholders in the table's path stood for."""
    is_ambiguous: bool = False


def find_files(table: TableSettings, folder: Path, withdrawn: Collection[str] = ()) -> list[File]:
    """The table's files by name, less those whose path says that they are a withdrawn participant's."""
    if os.path.isfile(folder / table.path):  # noqa: PTH113 (it never raises)
        return [File(folder / table.path, table.path)]
    try:
        if "{" in table.path:
            named = ((name, _ids_in(table.path, name)) for name in matching_names(table.path, folder))
            files = [File(folder / name, name, *ids[0], len(ids) > 1) for name, ids in named if ids]
        else:
            names = glob.glob(table.path, root_dir=folder, recursive=True)  # noqa: PTH207 (it may be absolute)
            files = [File(folder / name, name.replace(os.sep, "/")) for name in sorted(set(names))]
    except ValueError:
        return []
    files = [file for file in files if is_delivery(file.path)]
    if not withdrawn:
        return files
    return [file for file, owner in zip(files, owners(files, table), strict=True) if owner not in withdrawn]


def owners(files: list[File], table: TableSettings) -> list[str | None]:
    """The key of the participant whom each file's path names, where the table takes its ids from there."""
    typed = pl.lit(
        pl.Series([None if table.participant.column else file.participant for file in files], dtype=pl.String)
    )
    return pl.select(id_key(pl.coalesce(part_of(typed, table.participant.pattern), typed))).to_series().to_list()


def _ids_in(pattern: str, name: str) -> Sequence[tuple[str | None, str | None]]:
    if "{participant}" in pattern:
        return readings(pattern, name)
    return [(None, visit) for visit, _ in readings(pattern.replace("{visit}", "{participant}"), name)]


def is_delivery(path: Path) -> bool:
    """False for a folder, a sidecar, and what Excel, an editor or a download leaves beside a file for a while."""
    name = path.name.lower()
    is_passing = name.startswith(_PASSING_STARTS) or name.endswith(_PASSING_ENDS)
    return not is_passing and not name.endswith((".json", ".sas7bcat")) and os.path.isfile(path)  # noqa: PTH113


def sidecar_of(path: Path) -> Path | None:
    """The file that holds a table's value labels: BIDS's JSON, or a SAS catalogue."""
    beside = {
        ".tsv": [path.with_suffix(".json")],
        ".sas7bdat": [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")],
    }
    return next(filter(os.path.isfile, beside.get(path.suffix.lower(), [])), None)
