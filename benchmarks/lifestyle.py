"""Latent class growth beside flexmix. Run as a module, it prints the accuracy figures of the methods page."""

import io
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

from benchmarks.measure import Row, timed
from cogspan.lifestyle.analysis import run
from cogspan.lifestyle.bootstrap import bootstrap_ratio_test
from cogspan.lifestyle.growth import GrowthFit, fit_growth
from cogspan.lifestyle.panel import Panel, sandwich
from cogspan.lifestyle.selection import Rules, compare_solutions
from cogspan.lifestyle.settings import LifestyleSettings
from cogspan.lifestyle.tables import LIFESTYLE_FITS
from cogspan.lifestyle.vlmr import vlmr_test
from tests.lifestyle import synthetic
from tests.support import sample_of

PEOPLE, STARTS, PEER_STARTS, SEED = 537, 500, 50, 7000
QUICK = Rules(draws=40)


def _flexmix(panel: Panel) -> pl.DataFrame:
    people, waves = np.nonzero(panel.seen)
    visits = pl.DataFrame({"person": people, "time": panel.times[waves], "y": panel.values[people, waves]})
    with tempfile.TemporaryDirectory() as folder:
        visits.write_csv(path := Path(folder, "visits.csv"))
        command = ["Rscript", str(Path(__file__).with_name("lifestyle_flexmix.R")), str(path), str(PEER_STARTS)]
        return pl.read_csv(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))


def _three_classes(people: int) -> tuple[Row, np.ndarray, float]:
    panel, truth = synthetic.three_classes(seed=SEED, people=people, missing=0.1)
    timing = timed(partial(fit_growth, panel, 3), repeats=3 if people < 2000 else 1)
    found = timing.answer.mixture.posteriors(panel).argmax(axis=1)
    right = (found == truth).mean()
    assert right > 0.9
    quality = f"{right:.1%} in their planted class, {1e3 * timing.seconds / people:.2f} ms a person"
    row = Row(f"Three growth classes, {STARTS} starts", f"{people:,} people × 5 waves", timing.seconds, quality)
    return row, found, timing.answer.log_likelihood


def peers() -> Iterator[Row]:
    ours, found, likelihood = _three_classes(PEOPLE)
    theirs = _flexmix(synthetic.three_classes(seed=SEED, people=PEOPLE, missing=0.1)[0])
    agreement = adjusted_rand_score(found, theirs["class"])
    assert agreement > 0.95 and likelihood >= theirs["log_likelihood"][0]
    quality = (
        f"log-likelihood {likelihood:.1f} against {theirs['log_likelihood'][0]:.1f} (flexmix has one variance for all "
        f"waves); adjusted Rand index between the two {agreement:.3f}"
    )
    peer = f"flexmix, the faster of two drivers, extrapolated from {PEER_STARTS} starts"
    yield Row(ours.work, ours.size, ours.seconds, quality, peer, theirs["seconds"][0] * STARTS / PEER_STARTS, 30)
    for people in (5_000, 50_000):
        yield _three_classes(people)[0]


def scaling(scale: float) -> Iterator[Row]:
    people = round(PEOPLE * scale)
    yield _three_classes(people)[0]
    sample = sample_of(synthetic.as_visits(synthetic.three_classes(seed=SEED, people=people, missing=0.1)[0]))
    timing = timed(partial(run, sample, LifestyleSettings(score="y")))
    chosen = timing.answer.tables[LIFESTYLE_FITS].filter("is_chosen")["classes"].item()
    assert chosen == 3 or people < PEOPLE
    work = "Lifestyle analysis, 1 to 4 classes, 99 draws a test"
    yield Row(work, f"{people:,} people × 5 waves", timing.seconds, f"chose {chosen} classes of 3 planted")


def _chosen(panel: Panel, seed: int) -> int:
    return next(solution.classes for solution in compare_solutions(panel, rules=QUICK, seed=seed) if solution.is_chosen)


def _p_values(panel: Panel, true: GrowthFit, seed: int) -> tuple[float, float]:
    extra = fit_growth(panel, true.mixture.classes + 1, seed=seed)
    ratio = 2 * (extra.log_likelihood - true.log_likelihood)
    vlmr = vlmr_test(ratio, extra.mixture.derivatives(panel), true.mixture.derivatives(panel))
    return vlmr.p, bootstrap_ratio_test(panel, extra, true, 40, seed)


def accuracy(choices: int = 3, tests: int = 80) -> Iterator[str]:
    """How often each class count is chosen, the tests' false positives, and the bands' coverage."""
    seeds = range(2 * SEED, 2 * SEED + choices)
    for kind in synthetic.ONE_CLASS:
        yield f"One class, {kind}: {dict(Counter(_chosen(synthetic.one_class(kind, s), s) for s in seeds))}"
    for kind in synthetic.THREE_CLASSES:
        yield f"Three classes, {kind}: {dict(Counter(_chosen(synthetic.three_classes(kind, s)[0], s) for s in seeds))}"

    p_fourth, p_second, is_covered = [], [], []
    for seed in range(SEED, SEED + tests):
        panel, _ = synthetic.three_classes(seed=seed)
        true = fit_growth(panel, 3, seed=seed)
        p_fourth.append(_p_values(panel, true, seed))
        plain = synthetic.one_class("independent waves", seed)
        p_second.append(_p_values(plain, fit_growth(plain, 1), seed))
        errors = np.sqrt(np.diag(sandwich(*true.mixture.derivatives(panel)))[:9])
        is_covered.append(np.abs(true.mixture.coefficients - synthetic.CURVES).ravel() < 1.96 * errors)
    for name, p_values in (("second", p_second), ("fourth", p_fourth)):
        yield f"A false {name} class is significant by VLMR, bootstrap: {(np.array(p_values) < 0.05).mean(axis=0)}"
    yield f"95% intervals cover the planted coefficients: {np.mean(is_covered):.3f}"


if __name__ == "__main__":
    for line in accuracy():
        print(line, flush=True)
