"""The files that reading a cohort opens."""

from pathlib import Path

from cogspan.cohorts.ids import id_keys
from cogspan.cohorts.settings import CohortSettings
from cogspan.readers.paths import find_files, sidecar_of


def table_files(settings: CohortSettings, folder: Path) -> list[Path]:
    """Every file that exists and that reading would open, sidecars included. Nothing is opened, and nothing raised."""
    withdrawn = set(id_keys(settings.withdrawn))
    paths = {file.path for table in settings.tables for file in find_files(table, folder, withdrawn)}
    return sorted(paths | {sidecar for path in paths if (sidecar := sidecar_of(path))})
