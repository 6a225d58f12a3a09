"""Which inputs and which draws a model's settings ask for."""

from cogspan.ages.elsewhere import ElsewhereInputs
from cogspan.ages.feature_inputs import FeatureInputs
from cogspan.ages.folds import RepeatedFolds
from cogspan.ages.seams import Draws, Inputs
from cogspan.ages.settings import ModelSettings
from cogspan.sample import Sample
from cogspan.state import State


def inputs_for(training: Sample, settings: ModelSettings) -> Inputs:
    if settings.is_predicted_elsewhere:
        return ElsewhereInputs(settings)
    if settings.images:
        from cogspan.voxels.inputs import MapInputs

        return MapInputs.of(training, settings)
    return FeatureInputs.of(training, settings)


def inputs_from_state(state: State, settings: ModelSettings) -> Inputs:
    if settings.is_predicted_elsewhere:
        return ElsewhereInputs(settings)
    if settings.images:
        from cogspan.voxels.inputs import MapInputs

        return MapInputs.from_state(state, settings)
    return FeatureInputs.from_state(state, settings)


def draws_for(training: Sample, settings: ModelSettings) -> Draws:
    if settings.images:
        from cogspan.voxels import draws

        if balanced := draws.draws_for(training, settings):
            return balanced
    return RepeatedFolds.of(training.visits.height, settings)


def draws_to_state(draws: Draws) -> State:
    return {"folds" if isinstance(draws, RepeatedFolds) else "balanced": draws.to_state()}


def draws_from_state(state: State) -> Draws:
    if "folds" in state:
        return RepeatedFolds(**state["folds"])
    from cogspan.voxels import draws

    return draws.draws_from_state(state["balanced"])
