"""Using a pinned or imported model in place of training one."""

from cogspan.ages.feature_inputs import FeatureInputs
from cogspan.ages.feature_matching import common_features
from cogspan.ages.model import AgeModel, training_choices
from cogspan.ages.model_file import read_model_file
from cogspan.ages.settings import ModelSettings
from cogspan.ages.trainees import Trainees, person_digests, row_digests
from cogspan.ages.training import describe, trainable
from cogspan.compute import SERIAL, Compute
from cogspan.errors import InputError, Problem, Skipped
from cogspan.outcome import Outcome
from cogspan.sample import Sample
from cogspan.state import State
from cogspan.tables.core import CHECKS


def adopt(
    training: Sample | None, withdrawals: list[str], settings: ModelSettings, compute: Compute = SERIAL
) -> Outcome:
    """The stored model as `fitted`. `training` is what would train it today, and `withdrawals` are `person` values."""
    assert settings.stored
    stored = read_model_file(settings.stored)
    _require_same_inputs(stored["card"]["entry"], settings)
    model = AgeModel.from_state(stored["model"], settings)
    outcome = Outcome(fitted=stored["model"])
    describe(model, model.model_id, "imported" if stored["purpose"] == "bundle" else "pinned", None, outcome)
    outcome.add(CHECKS, model.summary["checks"])
    _check_choices(model, settings, outcome)
    if model.trainees:
        _check_training_data(model, model.trainees, training, outcome)
        count = model.count_among_its_people(withdrawals)
        detail = (
            f"The pinned model rests on the data of people who have withdrawn ({count} of them). "
            "Remove `pinned`, delete the file, run, and pin again."
        )
        outcome.check("no_withdrawn_trainees", not count, detail if count else "Nobody who trained it has withdrawn.")
    return outcome


def _require_same_inputs(entry: State, settings: ModelSettings) -> None:
    theirs = ModelSettings.model_construct(**entry)

    def shape(model: ModelSettings) -> object:
        return model.kind, len(model.features), bool(model.images), bool(model.column), model.confounds

    if shape(theirs) != shape(settings):
        assert settings.stored
        wanted = ", ".join(f"{key}: {value}" for key, value in entry.items())
        cause = f"'{settings.name}' in the study file has another kind, other inputs or other confounds than this model"
        raise InputError(Problem(settings.stored, cause, f"give it {{{wanted}}}"))


def _check_choices(model: AgeModel, settings: ModelSettings, outcome: Outcome) -> None:
    """A key that the study file sets, and that the stored model overrules, must not look as if it had worked."""
    asked, fixed = training_choices(settings), training_choices(model.settings)
    # An importing study has its own seed and effort, and need not repeat the other keys.
    ignored = {"seed", "effort", *(key for key in asked if asked[key] == ModelSettings.model_fields[key].default)}
    differing = [key for key in asked if asked[key] != fixed[key] and (settings.pinned or key not in ignored)]
    detail = f"The stored model keeps its own {', '.join(f'`{key}: {fixed[key]}`' for key in differing)}."
    outcome.check("stored_settings", not differing, detail if differing else "The study file agrees with the model.")


def _check_training_data(model: AgeModel, trainees: Trainees, training: Sample | None, outcome: Outcome) -> None:
    try:
        if training is None or not training.visits.height:
            raise Skipped("no cohort has reference visits with its inputs")
        unused = 0
        if isinstance(model.inputs, FeatureInputs):
            unused = sum(map(len, common_features(training).values())) - len(model.inputs.names)
        training, _ = trainable(model.inputs.admit(training, Outcome()), model.inputs, model.settings)
    except Skipped as reason:
        outcome.check("training_data_unchanged", False, f"The pinned model's training data is gone: {reason}.")
        return
    then = dict(zip(trainees.people.tolist(), trainees.rows.tolist(), strict=True))
    rows = row_digests(training, model.inputs, model.settings)
    now = dict(zip(person_digests(training.visits["person"]).tolist(), rows.tolist(), strict=True))
    counts = {
        "people added": len(now.keys() - then.keys()),
        "people removed": len(then.keys() - now.keys()),
        "people with changed values": sum(now[person] != then[person] for person in now.keys() & then.keys()),
        "features added": max(unused, 0),
    }
    changes = ", ".join(f"{what}: {count}" for what, count in counts.items() if count)
    detail = f"The training data has changed since the pin ({changes}). The model has not; remove `pinned` to refit."
    outcome.check("training_data_unchanged", not changes, detail if changes else "It is as it was when pinned.")
