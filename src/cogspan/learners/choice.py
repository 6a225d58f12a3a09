"""Learners by the names that a study file uses."""

from collections.abc import Sequence

from cogspan.errors import suggestion
from cogspan.learners.auto import AutoLearner
from cogspan.learners.base import Learner
from cogspan.learners.elastic_net import ElasticNetLearner
from cogspan.learners.kernel import KernelLearner
from cogspan.learners.trees import XGBoostLearner
from cogspan.state import State
from cogspan.study.base import Effort

_LEARNERS: dict[str, type[Learner]] = {
    "auto": AutoLearner,
    "xgboost": XGBoostLearner,
    "kernel": KernelLearner,
    "elastic_net": ElasticNetLearner,
}


def _learner_class(name: str) -> type[Learner]:
    if name not in _LEARNERS:
        raise ValueError(f"there is no learner '{name}'; {suggestion(name, _LEARNERS)}")
    return _LEARNERS[name]


def make_learner(
    name: str, *, effort: Effort, seed: int, feature_names: Sequence[str] | None, trials: int | None = None
) -> Learner:
    """An unfitted learner. `trials` is the number of settings that `xgboost` tries, by default what `effort` says."""
    learner = _learner_class(name)()
    offered = {"effort": effort, "seed": seed, "feature_names": feature_names, "trials": trials}
    return learner.set_params(**{key: offered[key] for key in learner.get_params()})


def learner_to_state(learner: Learner) -> State:
    name = next(name for name, kind in _LEARNERS.items() if type(learner) is kind)
    return {"learner": name, "fit": learner.to_state()}


def learner_from_state(state: State) -> Learner:
    return _learner_class(state["learner"]).from_state(state["fit"])
