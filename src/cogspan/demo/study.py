"""Writes the synthetic study's files."""

from collections.abc import Mapping
from importlib import resources
from pathlib import Path

import numpy as np
import polars as pl

from cogspan.demo import cohorts
from cogspan.demo.maps import write_maps
from cogspan.errors import InputError, Problem
from cogspan.seeds import seed_for

PEOPLE = {"lifespan": 400, "community": 540, "clinic": 450, "registry": 500, "biobank": 600}
MAPS = {"lifespan": 400, "clinic": 150}


def write_demo(
    folder: Path,
    *,
    seed: int = 0,
    people: Mapping[str, int] = PEOPLE,
    maps: Mapping[str, int] = MAPS,
    regions: int = 30,
    voxel_size: float = 6,
) -> Path:
    """Write the study, or leave it as it is if it is there already. `regions` gives twice as many features."""
    study_file, marker = folder / "study.yaml", folder / "truth" / "SYNTHETIC.txt"
    if marker.exists() and study_file.exists():
        return folder
    if not marker.exists() and folder.exists() and any(folder.iterdir()):
        raise InputError(Problem(folder, "this folder holds other files", "name a new or empty folder for the demo"))
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.write_text("These data are synthetic. Each file here holds the values that were planted in one cohort.\n")
    for name, count in people.items():
        rng = np.random.default_rng(seed_for(seed, name))
        rows = getattr(cohorts, name)(rng, count, regions)
        rows.select("id", "wave", "^true_.*$").write_csv(marker.with_name(f"{name}.csv"), float_precision=4)
        _write_waves(folder / name, _with_slips(rows.drop("^true_.*$")))
        if name in maps:
            scanned = rows.filter(wave=1).head(maps[name]).select("id", pl.col("age") + pl.col("true_brain_gap"))
            files = {folder / name / "maps" / f"mwp1{person}_1.nii.gz": age for person, age in scanned.rows()}
            write_maps(rng, files, voxel_size)
    settings = (resources.files("cogspan.demo") / "study.yaml").read_text(encoding="utf-8")
    study_file.write_text(settings.replace("voxel_size: 6", f"voxel_size: {voxel_size:g}"), encoding="utf-8")
    return folder


def _with_slips(rows: pl.DataFrame) -> pl.DataFrame:
    """What real exports have: a repeated row, an undeclared missing code and a corrupt cell."""
    row = pl.int_range(pl.len())
    slips = {"mmse": 99, "lh_region01_thickness": 3e11}
    rows = rows.with_columns(
        pl.when(row == 5).then(value).otherwise(pl.col(name)).alias(name)
        for name, value in slips.items()
        if name in rows
    )
    return pl.concat([rows, rows.head(1)])


def _write_waves(folder: Path, rows: pl.DataFrame) -> None:
    folder.mkdir(exist_ok=True)
    for (wave,), delivery in rows.group_by("wave"):
        delivery.write_csv(folder / f"wave{wave}.csv", float_precision=4)
