"""The figures in docs/methods/agers.md. Run `python -m tests.agers.simulations`; it takes about two minutes."""

import numpy as np

from cogspan.agers import tables
from cogspan.agers.analysis import run
from cogspan.agers.equation import POSITIVE, given_equation
from cogspan.agers.selection import MultiStageSelector
from cogspan.agers.settings import GivenEquation
from tests.agers.synthetic import PAPER_EQUATION, TESTS, cohort, found, planted_classes, settings


def calibration(labels, repeats, **options):
    rows = []
    for seed in range(1000, 1000 + repeats):
        results = run(cohort(seed=seed, **options), settings(labels=labels, label_trials=20)).tables
        row = results[tables.AGER_METRICS].filter(inputs="all").select("auc", "auc_low", "auc_high", "gain_low").row(0)
        rows.append((*row, (results[tables.AGER_COMPARISONS].filter(role="feature", sex="all")["p"] < 0.05).mean()))
    auc, low, high, gain_low, rejected = np.transpose(rows)
    truth = auc.mean() if options["imaging"] or options["demographics"] else 0.5
    print(
        f"{labels}, {options}, {repeats} cohorts: AUC {auc.mean():.3f} (SD {auc.std(ddof=1):.3f}), "
        f"covered {np.mean((low < truth) & (truth < high)):.0%}, gain claimed {np.mean(gain_low > 0):.0%}, "
        f"features with p < 0.05 {rejected.mean():.1%}"
    )


def recovery(repeats):
    counts = []
    for seed in range(1000, 1000 + repeats):
        X, y, causes = planted_classes(seed)
        selected = MultiStageSelector().fit(X, y).get_support(indices=True)
        counts.append((found(X, causes, selected), len(selected)))
    print("found and selected: least", np.min(counts, 0), "mean", np.mean(counts, 0), "most", np.max(counts, 0))


def change_without_change(people=200_000):
    rng, reliability = np.random.default_rng(0), np.array([0.65, 0.17, 0.55])
    ability = np.sqrt(0.3) * rng.normal(size=(people, 1)) + np.sqrt(0.7) * rng.normal(size=(people, 3))
    for draws, label in ((1, "the same results twice"), (2, "retest noise")):
        noise = np.sqrt(1 - reliability)[:, None] * rng.normal(size=(people, 3, draws))
        tests = (ability * np.sqrt(reliability) * [1, -1, -1])[:, :, None] + noise * np.ones(2)
        equation = given_equation(GivenEquation(**PAPER_EQUATION), list(TESTS), tests)
        best = tests[equation.classes(tests) == POSITIVE]
        paper, default = np.diff(equation.adjusted_scores(best)).mean(), np.diff(equation.levels(best)).mean()
        print(f"{label}: Positive-Agers change by {paper:+.2f} on the paper's scores and {default:+.2f} by default")


if __name__ == "__main__":
    for labels in ("pca", "optimised"):
        calibration(labels, 100, people=600, columns=60, imaging=0, demographics=0)
        calibration(labels, 3, people=8528, columns=558, imaging=0, demographics=0)
    calibration("optimised", 100, people=600, columns=60, imaging=0.35, demographics=0.3)
    recovery(20)
    change_without_change()
