"""Learners by the names that a study file uses."""

from collections.abc import Sequence

from cogspan.learners.base import Learner
from cogspan.learners.trees import XGBoostLearner
from cogspan.state import State
from cogspan.study.base import Effort


def make_learner(
    name: str, *, effort: Effort, seed: int, feature_names: Sequence[str] | None, trials: int | None = None
) -> Learner:
    """An unfitted learner. `trials` is the number of settings that XGBoost tries, by default what `effort` says."""
    if name == "elastic_net":
        from cogspan.learners.elastic_net import ElasticNetLearner

        return ElasticNetLearner()
    return XGBoostLearner(effort, seed, trials)


def learner_to_state(learner: Learner) -> State:
    return {"learner": "xgboost" if isinstance(learner, XGBoostLearner) else "elastic_net", "fit": learner.to_state()}


def learner_from_state(state: State) -> Learner:
    if state["learner"] == "elastic_net":
        from cogspan.learners.elastic_net import ElasticNetLearner

        return ElasticNetLearner.from_state(state["fit"])
    return XGBoostLearner.from_state(state["fit"])
