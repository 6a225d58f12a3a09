"""The elastic net beside adelie, glmnet and scikit-learn, and the reading of maps beside nilearn.

`python -m benchmarks voxels.end_to_end:SCALE` runs a whole study at that multiple of Boyle's size.
"""

import resource
import shutil
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np

from benchmarks.measure import Row, timed
from benchmarks.voxel_peers import synthetic
from cogspan.learners.elastic_net import SEARCHES, smallest_penalty, tune
from cogspan.learners.elastic_net_paths import MIXES, penalty_grid, solve_paths
from cogspan.voxels.grid import Grid
from cogspan.voxels.nifti import Image
from cogspan.voxels.reading import read_image, read_map
from cogspan.voxels.settings import Recipe

FOLDS, STEPS = 10, 20
SCRIPTS = Path(__file__).with_name("voxel_peers")
COMMANDS = {
    "adelie": ["uv", "run", "-q", "--no-project", "--python", "3.11", "--with", "adelie", SCRIPTS / "adelie_paths.py"],
    "glmnet": ["Rscript", SCRIPTS / "glmnet_paths.R"],
}
ALL = tuple(range(len(MIXES)))

Fits = np.ndarray
"""The first fold's fits: a row per mix and penalty, holding the intercept and then the coefficients."""


def peers() -> Iterator[Row]:
    """Each peer comes with the number of folds and the mixes that it is timed on."""
    everything = {"adelie": (10, ALL), "glmnet": (10, ALL)}
    yield from _solvers(100, 5_000, everything | {"scikit-learn": (1, ALL)})
    yield from _solvers(500, 54_869, {"adelie": (10, ALL), "glmnet": (1, ALL), "scikit-learn": (1, (2,))}, target=4)
    yield from _solvers(20_000, 200, {"adelie": (2, ALL), "glmnet": (2, ALL), "scikit-learn": (10, ALL)})
    yield from _readers()
    yield from _solvers(2_000, 200_000, {"adelie": (1, (0, 2, 4))})


def _solvers(
    rows: int, columns: int, parts: dict[str, tuple[int, tuple[int, ...]]], target: float = 2
) -> Iterator[Row]:
    X, y = synthetic.regression(rows, columns)
    fold_of = np.arange(rows) % FOLDS
    held_out = fold_of == np.arange(FOLDS)[:, None]
    penalties = penalty_grid(X, y, MIXES, STEPS, smallest_penalty(rows, columns))
    solve_paths(X[:20, :50], y[:20], held_out[0, :20], MIXES, penalties[:, :3])  # Compiles.
    ours = timed(lambda: solve_paths(X, y, held_out, MIXES, penalties))

    def objectives(fits: Fits, chosen: list[int]) -> np.ndarray:
        used = np.flatnonzero(fits[:, 1:].any(axis=0))
        intercepts, coefficients = fits[:, :1], fits[:, 1 + used]
        errors = (y - intercepts - coefficients @ X[:, used].T)[:, fold_of != 0]
        mix, l1, l2 = np.repeat(np.array(MIXES)[chosen], STEPS), np.abs(coefficients), coefficients**2 / 2
        return (errors**2).mean(axis=1) / 2 + penalties[chosen].ravel() * (
            mix * l1.sum(axis=1) + (1 - mix) * l2.sum(axis=1)
        )

    for peer, (folds, mixes) in parts.items():
        if peer in COMMANDS and not shutil.which(str(COMMANDS[peer][0])):
            continue
        chosen = list(mixes)
        run = _scikit_learn if peer == "scikit-learn" else partial(_in_subprocess, peer)
        seconds, theirs = run(X, y, fold_of, folds, np.array(MIXES)[chosen], penalties[chosen])
        mine = np.array([np.r_[fit.intercept, fit.dense(columns)] for m in chosen for fit in ours.answer[0][m]])
        excess = objectives(mine, chosen) / objectives(theirs, chosen) - 1
        assert excess.max() < 1e-6, f"the objective is worse than {peer}'s"
        paths = folds * len(chosen)
        quality = (
            f"objective against the peer's in fold 1: {excess.mean():+.0e} on average, {excess.max():+.0e} at worst"
        )
        quality += "" if paths == FOLDS * len(MIXES) else f"; peer extrapolated from {paths} of 50 paths"
        yield Row(
            "Elastic net, 10 folds × 5 mixes × 20 penalties",
            f"{rows:,} × {columns:,}",
            ours.seconds,
            quality,
            "adelie (float32)" if peer == "adelie" else peer,
            seconds * FOLDS * len(MIXES) / paths,
            target,
        )


def _in_subprocess(peer, X, y, fold_of, folds, mixes, penalties) -> tuple[float, Fits]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        X.T.tofile(folder / "X")
        for file, values in {"y": y, "folds": fold_of, "mixes": mixes, "penalties": penalties}.items():
            values.astype(np.float64).tofile(folder / file)
        command = [*COMMANDS[peer], folder, *X.shape, folds, STEPS]
        printed = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True, cwd=folder).stdout
        return float(printed), np.fromfile(folder / "fits").reshape(-1, X.shape[1] + 1)


def _scikit_learn(X, y, fold_of, folds, mixes, penalties) -> tuple[float, Fits]:
    """A tall fold's Gram matrix is made once and shared by its mixes, which ElasticNetCV does not do."""
    from sklearn.linear_model import enet_path

    def one_fold(training: np.ndarray) -> Fits:
        is_tall = len(X) > X.shape[1]
        features = np.asfortranarray(X[training], dtype=np.float64 if is_tall else np.float32)
        means = features.mean(axis=0)
        features -= means
        outcome = (y[training] - y[training].mean()).astype(features.dtype)
        shared = {"precompute": features.T @ features, "Xy": outcome @ features} if is_tall else {"precompute": False}
        paths = [
            enet_path(features, outcome, l1_ratio=mix, alphas=path, check_input=False, **shared)[1].T
            for mix, path in zip(mixes, penalties, strict=True)
        ]
        return np.column_stack([y[training].mean() - np.concatenate(paths) @ means, np.concatenate(paths)])

    with warnings.catch_warnings(action="ignore"):
        timing = timed(lambda: [one_fold(fold_of != fold) for fold in range(folds)])
    return timing.seconds, timing.answer[0]


def _readers() -> Iterator[Row]:
    from nilearn.maskers import NiftiMasker

    grid = Grid()
    with TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        sets = {size: synthetic.template_maps(Path(name), size, count) for size, count in ((2, 20), (1, 4))}
        inside = nib.load(sets[2][0]).get_fdata() > 0.2
        voxels = np.ravel_multi_index(np.nonzero(inside), grid.shape, order="F")
        masker = NiftiMasker(nib.Nifti1Image(inside.astype(np.int8), grid.affine)).fit()
        for size, target in ((1, 8), (2, 1)):
            each = partial(_each, sets[size])
            theirs = min(
                timed(partial(each, masker.transform), repeats=2),
                timed(partial(masker.transform, sets[size])),
                key=lambda timing: timing.seconds,
            )
            ours = timed(partial(each, lambda file: read_map(Image(file), Recipe())[voxels]), repeats=3)
            stored = timed(partial(each, lambda file: read_image(file, None, Recipe())), repeats=3)
            apart = np.abs(np.vstack(ours.answer) - np.vstack(theirs.answer)).max()
            assert apart < 1e-4
            for work, timing in (("Maps to matrix, with checks", ours), ("The same, and encoded as Parquet", stored)):
                described, quality = f"{len(sets[size])} maps at {size} mm", f"voxels within {apart:.0e} of the peer's"
                yield Row(work, described, timing.seconds, quality, "nilearn NiftiMasker", theirs.seconds, target)


def _each(files: list[Path], read: Callable[[Path], object]) -> list[object]:
    return [read(file) for file in files]


def scaling(scale: float) -> Iterator[Row]:
    """A draw keeps its size in a larger study, so it is the voxels that are scaled."""
    X, y = synthetic.regression(500, round(54_869 * scale))
    timing = timed(lambda: tune(X, y, SEARCHES["standard"]))
    r = np.corrcoef(timing.answer.held_out, y)[0, 1]
    assert r > 0.6
    yield Row(
        "Elastic net, one draw, standard effort", f"500 × {X.shape[1]:,}", timing.seconds, f"held-out r = {r:.2f}"
    )


def end_to_end(scale: float, learner: str = "elastic_net", effort: str = "paper") -> Iterator[Row]:
    """From image files to the warehouse through the command line. Run it in a fresh process, for the peak memory."""
    from cogspan.store.query import open_warehouse

    training, scored = round(1359 * scale), round(1042 * scale)
    with TemporaryDirectory() as name:
        synthetic.write_study(folder := Path(name), training, scored, learner, effort)
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "cogspan.orchestration.cli", "run", folder], check=True)
        seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        with open_warehouse(folder / "results") as warehouse:
            ((n, mae),) = warehouse.sql("SELECT n, mae FROM model_metrics WHERE cohort = 'scored'").fetchall()
    assert n == scored
    gigabytes = usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    quality = f"external error {mae:.2f} years; {usage.ru_utime + usage.ru_stime:.0f} CPU s; peak {gigabytes:.2f} GB"
    yield Row(
        f"Voxel brain age end to end, {learner}, {effort} effort", f"{training:,} + {scored:,} maps", seconds, quality
    )
