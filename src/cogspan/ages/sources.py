"""Which inputs and which draws a model's settings ask for."""

from cogspan.ages.elsewhere import ElsewhereInputs
from cogspan.ages.feature_inputs import FeatureInputs
from cogspan.ages.folds import RepeatedFolds
from cogspan.ages.seams import Draws, Inputs
from cogspan.ages.settings import ModelSettings
from cogspan.sample import Sample
from cogspan.state import State
from cogspan.voxels import draws as map_draws
from cogspan.voxels.inputs import MapInputs


def inputs_for(training: Sample, settings: ModelSettings) -> Inputs:
    if settings.is_predicted_elsewhere:
        return ElsewhereInputs(settings)
    if settings.images:
        return MapInputs.of(training, settings)
    return FeatureInputs.of(training, settings)


def inputs_from_state(state: State, settings: ModelSettings) -> Inputs:
    if settings.is_predicted_elsewhere:
        return ElsewhereInputs(settings)
    if settings.images:
        return MapInputs.from_state(state, settings)
    return FeatureInputs.from_state(state, settings)


def draws_for(training: Sample, settings: ModelSettings) -> Draws:
    if settings.images:
        return map_draws.draws_for(training, settings)
    return RepeatedFolds.of(training.visits.height, settings)


def draws_to_state(draws: Draws) -> State:
    return {"folds" if isinstance(draws, RepeatedFolds) else "balanced": draws.to_state()}


def draws_from_state(state: State) -> Draws:
    return RepeatedFolds(**state["folds"]) if "folds" in state else map_draws.draws_from_state(state["balanced"])
