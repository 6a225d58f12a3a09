"""The tables on which age learners are measured: three real ones, where present, and synthetic ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class AgeTable:
    name: str
    people: list[str]
    X: NDArray[np.floating]
    ages: NDArray[np.float64]
    features: list[str]


def synthetic_regions(people: int, regions: int, seed: int = 0, signal: float = 0.5) -> AgeTable:
    """Left and right measures with curved age effects, shared factors, site offsets, skew and heavy tails."""
    rng = np.random.default_rng(seed)
    ages = rng.uniform(20, 85, people)
    ageing = (ages + rng.normal(0, 3, people) - 52.5) / 18.8
    curves = np.column_stack([ageing, (ageing**2 - 1) / 2, np.exp(-1.2 * ageing) / 4])
    effects = rng.normal([[-1], [-0.3], [0.2]], [[0.6], [0.6], [0.4]], (3, regions)) * (rng.random(regions) > 0.3)
    factors = rng.normal(size=(12, regions)) * 0.4 / np.arange(1, 13)[:, None] ** 0.6
    factors[0] = rng.normal(0.6, 0.15, regions)
    both_sides = signal * curves @ effects + rng.normal(size=(people, 12)) @ factors
    both_sides += rng.normal(0, 0.25, (3, regions))[rng.integers(3, size=people)]
    both_sides += rng.normal(0, 0.5, both_sides.shape)
    X = np.hstack([(both_sides + 0.55 * rng.standard_t(6, both_sides.shape)).astype(np.float32) for _ in "lr"])
    skewed = np.tile(rng.random(regions) < 0.15, 2)
    X[:, skewed] = np.exp(-0.6 * X[:, skewed])
    features = [f"{side}_region{region}" for side in ("lh", "rh") for region in range(regions)]
    return AgeTable("synthetic", [f"p{person}" for person in range(people)], X, ages, features)


def real_tables() -> Iterator[AgeTable]:
    """IXI's CAT12 volumes and ANTs thickness, and OASIS-1's thickness in people without dementia."""
    if not REAL_DATA.is_dir():
        return

    def read(path: str, person: pl.Expr) -> pl.DataFrame:
        frame = pl.read_csv(REAL_DATA / path, null_values=["N/A", "NA"], infer_schema_length=None)
        return frame.with_columns(person=person.cast(pl.String))

    def table(name: str, ages: pl.DataFrame, age: str, measures: pl.DataFrame) -> AgeTable:
        features = measures.columns[1:-1]
        undisputed = ages.select("person", age).drop_nulls().unique().unique("person", keep="none")
        rows = undisputed.join(measures, on="person").sort("person")
        X, y = rows.select(features).to_numpy().astype(float), rows[age].to_numpy().astype(float)
        X[X > 1e9] = np.nan  # OASIS-1's 13 corrupt cells.
        return AgeTable(name, rows["person"].to_list(), X, y, features)

    participant, subject = pl.col("participant_id"), pl.col("Subject")
    volumes = read("ixi/cat12_rois.csv", participant)
    yield table("IXI, CAT12 volumes", read("ixi/cat12_participants.csv", participant), "age", volumes)
    thickness = read("ixi/ants_thickness.csv", subject.str.extract(r"IXI0*(\d+)-"))
    yield table("IXI, ANTs thickness", read("ixi/demographics.csv", subject), "Age", thickness)
    healthy = read("oasis1/oasis_cross-sectional.csv", pl.col("ID")).filter(pl.col("CDR").fill_null(0) == 0)
    first_scans = read("oasis1/ants_thickness.csv", subject.str.extract(r"(OAS1_\d+_MR1)"))
    yield table("OASIS-1 without dementia", healthy, "Age", first_scans)
