"""The published APPROX-CR Full model (Gavett et al.), as an XGBoost file whose 19 inputs have no names."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import xgboost

from cogspan.errors import InputError, Problem
from cogspan.learners import boosting
from cogspan.reserve.clinical import MEASURES, SETS
from cogspan.reserve.proxy import Member, Proxy
from cogspan.reserve.recipe import Recipe

INPUTS_HELP = (
    f"It reads the variables {', '.join(SETS['full'])}. Body indices are worked out from weight_kg, height_m, waist_cm "
    "and hip_cm, pulse_pressure from systolic and diastolic, mmse from moca, and amnart from amnart50. "
    "Where your names differ, add `clinical: {amnart: YOUR_VARIABLE}` to the entry."
)
_LARGEST_FILE = 100 * 2**20


def read_booster(path: Path) -> xgboost.Booster:
    """Raises InputError unless the file holds a regressor with the Full model's inputs."""

    def refusal(cause: str) -> InputError:
        return InputError(Problem(path, cause, "give the APPROX-CR Full booster, saved by XGBoost as .ubj or .json"))

    if not 0 < path.stat().st_size <= _LARGEST_FILE:
        raise refusal("the file is empty, or over 100 MB")
    try:
        booster = boosting.from_bytes(path.read_bytes())
    except (xgboost.core.XGBoostError, UnicodeDecodeError):
        raise refusal("the file is not a whole XGBoost model") from None
    if booster.num_features() != len(SETS["full"]):
        raise refusal(f"the model has {booster.num_features()} inputs, where the Full model has {len(SETS['full'])}")
    learner = json.loads(booster.save_config())["learner"]
    kind = learner["objective"]["name"], learner["gradient_booster"]["name"]
    if kind != ("reg:squarederror", "gbtree") or learner["learner_model_param"]["num_target"] != "1":
        raise refusal("the model is not a tree regressor with one output")
    if booster.feature_names:
        raise refusal("the model names its inputs, which the published one does not, so their order may differ")
    return booster


def study_entry(relative_path: str) -> dict[str, Any]:
    """The analysis that scores cohorts with the file, as it goes under `analyses:`."""
    return {"kind": "reserve", "proxies": {"full": {"file": relative_path}}}


def published_proxy(path: Path, recipe: Recipe, least_inputs: float) -> Proxy:
    """The model as a proxy, without its `reference`: the authors give no distribution of scores."""
    levels: dict[str, list[str] | None] = {name: ["female", "male"] if name == "sex" else None for name in SETS["full"]}
    ranges = {name: list(measure.published or measure.possible) for name, measure in MEASURES.items()}
    return Proxy(recipe, levels, [Member(read_booster(path))], least_inputs, ranges, np.empty(0))
