import numpy as np
import polars as pl
import pytest

from cogspan.ages import steps
from cogspan.ages.tables import MODEL_NULL_DRAWS, MODEL_NULLS
from cogspan.ages.training_rows import training_sample
from tests.ages.synthetic import NAMES, cohort, conformed, settings


def null_of(sample, **keys):
    model = settings(**keys)
    return conformed(steps.null(training_sample(sample, model), model)).tables


@pytest.mark.parametrize("learner", ["xgboost", "kernel"])
def test_a_real_signal_beats_every_shuffle(learner):
    tables = null_of(cohort(80), learner=learner, permutations=19)
    assert dict(tables[MODEL_NULLS].select("metric", "p").rows()) == {"r2": 0.05, "rmse": 0.05, "mae": 0.05}
    draws = tables[MODEL_NULL_DRAWS].filter(metric="mae")["value"]
    assert len(draws) == 19
    assert tables[MODEL_NULLS].filter(metric="mae")["null_mean"][0] == pytest.approx(draws.mean())


def test_noise_gives_uniform_p_with_confounds_and_components():
    p = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        noise = pl.DataFrame(rng.normal(size=(50, 12)), schema=NAMES)
        sample = cohort(50, seed + 100, change=lambda _, noise=noise: noise, icv=rng.normal(1500, 100, 50))
        tables = null_of(sample, permutations=19, adjust=["icv", "sex"], components=4)
        p.append(tables[MODEL_NULLS].filter(metric="rmse")["p"][0])
    assert np.mean(p) == pytest.approx(0.525, abs=0.13)
    assert np.mean(np.array(p) <= 0.05) <= 0.15
