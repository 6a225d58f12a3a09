"""Synthetic inputs for the voxel benchmarks."""

import json
from collections.abc import Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
import polars as pl
from scipy.ndimage import gaussian_filter

from cogspan.voxels.grid import Grid
from cogspan.voxels.nifti import nifti_bytes


def _field(rng: np.random.Generator, shape: tuple[int, ...], sd_in_voxels: float) -> np.ndarray:
    field = gaussian_filter(rng.standard_normal(shape, dtype=np.float32), sd_in_voxels, mode="wrap")
    return field / field.std()


def smooth_rows(rng: np.random.Generator, ages: np.ndarray, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Fields with 6 mm smoothness at 2 mm, uneven ageing and 20 networks. The anatomy is the same at every call."""
    fixed = np.random.default_rng(11)
    ageing = -0.15 - 0.15 * _field(fixed, shape, 3).ravel()
    networks = np.stack([_field(fixed, shape, 4).ravel() for _ in range(20)])
    for age in ages:
        brain_age = (age - 53 + 5 * rng.standard_normal()) / 20
        shared = (0.12 * rng.standard_normal(20, dtype=np.float32)) @ networks
        yield _field(rng, shape, 1.27).ravel() + shared + float(brain_age) * ageing


def regression(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Standardised columns in Fortran order, and standardised ages. Wide is maps, and tall a table of regions."""
    rng = np.random.default_rng(rows + columns)
    ages, X = rng.uniform(18, 88, rows), np.empty((rows, columns), np.float32)
    if rows > columns:
        factors = np.column_stack([(ages - 53) / 20, rng.standard_normal((rows, 10))])
        X[:] = factors @ rng.normal(0.15, 0.25, (11, columns)) + rng.standard_normal(X.shape)
    else:
        for row, values in enumerate(smooth_rows(rng, ages, (int(np.ceil(columns ** (1 / 3))),) * 3)):
            X[row] = values[:columns]
    X -= X.mean(axis=0)
    X /= np.sqrt(np.einsum("ij,ij->j", X, X) / rows)
    return np.asfortranarray(X), (ages - ages.mean()) / ages.std()


def template_maps(folder: Path, voxel_size: int, count: int) -> list[Path]:
    """nilearn's grey-matter template under smooth noise, as a preprocessing pipeline would save it."""
    from nilearn.datasets import load_mni152_gm_template
    from nilearn.image import resample_img

    grid, rng = Grid(voxel_size), np.random.default_rng(voxel_size)
    template = resample_img(load_mni152_gm_template(), grid.affine, grid.shape, interpolation="linear").get_fdata()
    files = [folder / f"{voxel_size}mm_{number}.nii.gz" for number in range(count)]
    for file in files:
        density = np.where(template > 0.01, template * np.exp(0.15 * _field(rng, grid.shape, 2)), 0)
        nib.save(nib.Nifti1Image(density.astype(np.float32), grid.affine), file)
    return files


def write_study(folder: Path, training: int, scored: int, learner: str, effort: str) -> None:
    """Maps at 2 mm with 54,872 voxels of grey matter. Their files are cropped to it, to spare the disk."""
    shape, affine = (38, 38, 38), Grid().affine
    affine[:3, 3] = (-38, -56, -28)
    cohorts = {}
    for seed, (cohort, count) in enumerate((("training", training), ("scored", scored))):
        rng = np.random.default_rng(seed)
        people = pl.DataFrame(
            {"id": range(count), "age": rng.uniform(18, 88, count), "sex": rng.choice([*"FM"], count)}
        )
        (folder / cohort).mkdir(parents=True, exist_ok=True)
        people.write_csv(folder / f"{cohort}.csv")
        for person, values in enumerate(smooth_rows(rng, people["age"].to_numpy(), shape)):
            density = (0.65 + 0.06 * values).reshape(shape).astype(np.float32)
            (folder / cohort / f"{person}.nii.gz").write_bytes(nifti_bytes(density, affine))
        cohorts[cohort] = {
            "reference": cohort == "training",
            "tables": [{"path": f"{cohort}.csv", "participant": "id", "columns": {"age": "age", "sex": "sex"}}],
            "images": {"grey": f"{cohort}/{{participant}}.nii.gz"},
        }
    models = {"brain_age": {"kind": "brain", "images": "grey", "learner": learner, "correction": "rescale"}}
    (folder / "study.yaml").write_text(json.dumps({"effort": effort, "cohorts": cohorts, "models": models}))
