"""Permutation tests against nilearn, correlations against pingouin and regressions against statsmodels."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.stats import rankdata

from benchmarks.measure import Row, Timing, timed
from cogspan.sample import Sample
from cogspan.statistics import association, correlation
from cogspan.statistics.replication import replicate
from cogspan.statistics.settings import AssociationSettings, CorrelationSettings
from cogspan.statistics.spearman import partial_spearman
from cogspan.statistics.tables import ASSOCIATIONS, CORRELATIONS, REPLICATIONS

MILLION = 1_000_000
MEASURES = [f"test_{index}" for index in range(17)]
PREDICTORS = MEASURES[:3]
ASSOCIATION = AssociationSettings(scores=["gap", "other_gap"], predictors=PREDICTORS)


def _cohort(people: int, missing: float = 0, effect: float = 0, name: str = "synthetic") -> pl.DataFrame:
    """Synthetic people, whose tests correlate with each other and with age. Only the first has the effect."""
    random = np.random.default_rng([people, *name.encode()])
    age, (gap, other_gap, ability) = random.uniform(50, 90, people), random.normal(size=(3, people))
    tests = random.normal(size=(len(MEASURES), people)) + 0.6 * ability - age / 25
    tests[0] += effect * gap
    tests[random.random(tests.shape) < missing] = np.nan
    ids = [f"{index:06}" for index in range(people)]
    columns = {"participant_id": ids, "person": ids, "age": age, "sex": random.choice(["female", "male"], people)}
    columns |= {"gap": gap, "other_gap": other_gap + 0.3 * gap, **dict(zip(MEASURES, tests, strict=True))}
    return pl.DataFrame(columns).fill_nan(None).with_columns(cohort=pl.lit(name), visit_id=pl.lit("1"))


def _permute(rows: pl.DataFrame, permutations: int, repeats: int = 1) -> Timing:
    return timed(
        lambda: partial_spearman(rows, "gap", MEASURES, ["age", "sex"], permutations=permutations), repeats=repeats
    )


def _require(is_right: bool, quality: str) -> str:
    if not is_right:
        raise AssertionError(quality)
    return quality


def _against_nilearn(people: int, their_permutations: int, target: float) -> Row:
    from nilearn.mass_univariate import permuted_ols

    rows = _cohort(people, effect=3 / people**0.5)
    numeric = rows.select("gap", "age", pl.col("sex") == "male", *MEASURES).to_numpy()
    gap, covariates, tests = np.split(rankdata(numeric, axis=0), [1, 3], axis=1)
    ours = _permute(rows, MILLION, repeats=3 if people < 1000 else 1)
    theirs = timed(lambda: permuted_ols(gap, tests, covariates, n_perm=their_permutations, random_state=0, verbose=0))
    p = np.array([result.p_familywise for result in ours.answer.values()])
    gap_in_p = np.abs(p - 10 ** -theirs.answer["logp_max_t"][0]).max()
    return Row(
        "Permutation test",
        f"{people:,} people, 17 measures, 10⁶ permutations",
        ours.seconds,
        _require(gap_in_p < 0.01 + 2 / their_permutations**0.5, f"family-wise p within {gap_in_p:.4f} of nilearn's"),
        f"nilearn permuted_ols (extrapolated from {their_permutations:,})",
        theirs.seconds * MILLION / their_permutations,
        target,
    )


def _with_gaps() -> Row:
    complete, gapped = (_permute(_cohort(487, missing), MILLION, repeats=3) for missing in (0, 0.2))
    gap_in_p = max(abs(result.p_permutation - result.correlation.p) for result in gapped.answer.values())
    return Row(
        "Permutation test, a different fifth missing from each measure",
        "487 people, 17 measures, 10⁶ permutations",
        gapped.seconds,
        _require(gap_in_p < 0.005, f"p within {gap_in_p:.4f} of the t test's"),
        "cogspan on complete data",
        complete.seconds,
        1 / 3,
    )


def _against_pingouin() -> Row:
    from pingouin import partial_corr

    rows = _cohort(487, 0.2)
    frame = rows.with_columns((pl.col("sex") == "male").cast(pl.Float64)).to_pandas()
    ours = _permute(rows, 0, repeats=5)
    theirs = timed(
        lambda: [partial_corr(frame, "gap", name, ["age", "sex"], method="spearman") for name in MEASURES], repeats=5
    )
    pairs = zip(ours.answer.values(), theirs.answer, strict=True)
    gap = max(abs(result.correlation.r - expected["r"].iloc[0]) for result, expected in pairs)
    quality = _require(gap < 1e-9, f"rho within {gap:.0e}")
    size = "487 people, 17 measures with gaps"
    return Row("Partial Spearman", size, ours.seconds, quality, "pingouin partial_corr", theirs.seconds, 2)


def _against_statsmodels() -> Row:
    from statsmodels.formula.api import ols

    rows = _cohort(537)
    frame = rows.to_pandas()

    def regressions() -> dict[tuple[str, str, str], float]:
        names = [*ASSOCIATION.scores, *PREDICTORS]
        z = frame.assign(**((frame[names] - frame[names].mean()) / frame[names].std()))
        return {
            (score, name, adjustment): ols(f"{score} ~ {name} + age{more}", z).fit(cov_type="HC3").bse[name]
            for score, other in (ASSOCIATION.scores, ASSOCIATION.scores[::-1])
            for name in PREDICTORS
            for adjustment, more in (("age", ""), ("full", f" + sex + {other}"))
        }

    ours, theirs = timed(lambda: association.run(Sample(rows), ASSOCIATION), repeats=5), timed(regressions, repeats=5)
    found = ours.answer.tables[ASSOCIATIONS].select("score", "predictor", "adjustment", "se").rows()
    gap = max(abs(se - theirs.answer[score, name, adjustment]) for score, name, adjustment, se in found)
    quality = _require(gap < 1e-9, f"errors within {gap:.0e}; ours include the contrasts and the rerun")
    return Row("Association", "537 people, 12 models", ours.seconds, quality, "statsmodels ols", theirs.seconds, 2)


def peers() -> Iterator[Row]:
    _permute(_cohort(50), 10)  # Loads the compiled shuffle.
    yield _against_nilearn(487, 250_000, 20)
    yield _with_gaps()
    yield _against_nilearn(50, 100_000, 2)
    yield _against_nilearn(40_000, 2_000, 2)
    yield _against_pingouin()
    yield _against_statsmodels()


def scaling(scale: float) -> Iterator[Row]:
    _permute(_cohort(50), 10)
    people, settings = round(487 * scale), CorrelationSettings(score="gap", measures=MEASURES)
    samples = {name: Sample(_cohort(people, 0.1, -2, name)) for name in ("first", "second")}

    def replicated() -> list[str]:
        found = [
            correlation.run(sample, settings).tables[CORRELATIONS].with_columns(cohort=pl.lit(name))
            for name, sample in samples.items()
        ]
        return replicate(pl.concat(found), settings).tables[REPLICATIONS].filter("is_replicated")["domain"].to_list()

    timing = timed(replicated)
    yield Row(
        "Correlation and replication",
        f"2 cohorts of {people:,}, 17 measures with gaps, 10⁶ permutations",
        timing.seconds,
        _require(timing.answer == MEASURES[:1], "only the planted domain replicates"),
    )
    sample = Sample(_cohort(round(537 * scale), 0.1, -2))
    timing = timed(lambda: association.run(sample, ASSOCIATION))
    strongest = timing.answer.tables[ASSOCIATIONS].sort("beta").select("score", "predictor").row(0)
    quality = _require(strongest == ("gap", MEASURES[0]), "the planted effect is the strongest")
    yield Row("Association", f"{sample.visits.height:,} people, 12 models", timing.seconds, quality)
