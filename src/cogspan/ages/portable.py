"""A trained model as a pin, which stays with its study, or as a bundle, which holds nothing about one person."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from cogspan.ages.accuracy import accuracy
from cogspan.ages.adaptation import adapt
from cogspan.ages.calibration import COVERAGE
from cogspan.ages.feature_inputs import FeatureInputs
from cogspan.ages.model import AgeModel, study_entry, training_choices
from cogspan.ages.model_file import model_file_bytes, read_model_file
from cogspan.ages.scoring import admitted
from cogspan.ages.settings import ModelSettings
from cogspan.ages.training import trainable
from cogspan.errors import InputError, Problem, Skipped
from cogspan.outcome import Outcome
from cogspan.sample import Sample
from cogspan.state import State


def model_card(model: AgeModel) -> State:
    """What someone needs to know before using the model. `entry` is what their study file must say."""
    settings = model.settings
    return {
        "name": settings.name,
        "model_id": model.model_id,
        "cogspan": version("cogspan"),
        "entry": model.summary["entry"],
        "settings": training_choices(settings) | model.summary.get("voxels", {}),
        "training": {**model.summary["training"], "female_share": model.summary.get("female_share")},
        "accuracy": model.summary.get("accuracy"),
        "interval_radius": model.calibrations[-1].radius if model.calibrations else None,
        "warnings": [check["detail"] for check in model.summary["checks"] if not check["is_passed"]],
        "sites_left_out": model.summary["sites"],
        "features": model.inputs.columns if isinstance(model.inputs, FeatureInputs) else {},
    }


def require_current(fitted: State, settings: ModelSettings, study_file: Path) -> None:
    """Refuse a fit that the study file no longer describes."""
    if settings.pinned:
        is_current = fitted["model_id"] == read_model_file(settings.pinned)["model"]["model_id"]
    else:
        is_current = (fitted["summary"]["entry"], fitted["choices"]) == (
            study_entry(settings),
            training_choices(settings),
        )
    if not is_current:
        cause = f"'{settings.name}' has changed since it was last fitted"
        raise InputError(Problem(study_file, cause, "run `cogspan run` first"))


def pin(fitted: State, settings: ModelSettings, adapted: Iterable[Sample] = ()) -> bytes:
    """`adapted` are the cohorts of `adapt_to`, whose scores would otherwise move with each new reference person."""
    model, adaptations = AgeModel.from_state(fitted, settings), {}
    for cohort in adapted:
        with suppress(Skipped):  # It has no scores to keep.
            _, usable = admitted(model, cohort, Outcome())
            adaptations[cohort.cohorts[0]] = [
                site.to_state() for site in adapt(model, usable, model.assign(usable).use)
            ]
    return model_file_bytes("pin", model_card(model), fitted | {"adaptations": adaptations})


def bundle(fitted: State, training: Sample, settings: ModelSettings) -> tuple[bytes, State]:
    """The file and its card. Members that hold training rows are replaced, and the cost is measured out of fold."""
    model = AgeModel.from_state(fitted, settings)
    training, _ = trainable(model.inputs.admit(training, Outcome()), model.inputs, model.settings)
    use = model.assign(training).use
    members = [
        model.inputs.portable(member, training.take(~scored)) if model.draws else member
        for member, scored in zip(model.members, use.T, strict=True)
    ]
    exported = replace(model, members=members, trainees=None, model_id="", adaptations={}).to_state()
    portable = AgeModel.from_state(exported, settings)
    before, after = model.predict(training, use), portable.predict(training, use)
    card = model_card(portable) | {
        "exported_from": model.model_id,
        "disagreement": {
            "mean": float(np.abs(after - before).mean()),
            "p99": float(np.quantile(np.abs(after - before), 0.99)),
            "mae": accuracy(training.visits["age"].to_numpy(), after).mae,
        },
    }
    return model_file_bytes("bundle", card, exported), card


def card_text(card: State) -> str:
    """The card in Markdown."""
    facts, found, entry = card["training"], card["accuracy"], card["entry"]
    lines = [
        f"# {card['name']}: a {entry['kind']} age model",
        "",
        f"Model {card['model_id']}, written by cogspan {card['cogspan']}. For research use.",
        "",
        f"- Settings: {', '.join(f'{key} {value}' for key, value in card['settings'].items() if value)}.",
    ]
    if found:
        sexes = "" if facts["female_share"] is None else f", {facts['female_share']:.0%} female"
        lines += [
            f"- Trained on {facts['n']:,} reference people of {facts['trained_on']}, aged {facts['age_min']} to "
            f"{facts['age_max']}{sexes}. Gaps outside those ages are extrapolated.",
            f"- Mean absolute error out of fold: {found['mae']:.2f} years (guessing the mean: "
            f"{found['baseline_mae']:.2f})" + ("." if found["r"] is None else f"; r = {found['r']:.2f}."),
            f"- {COVERAGE:.0%} interval: ± {card['interval_radius']:.1f} years, for people like the training people.",
        ]
    if errors := [site["mae"] for site in card["sites_left_out"] if "mae" in site]:
        lines.append(f"- Error at a site that was left out of training: {min(errors):.2f} to {max(errors):.2f} years.")
    if apart := card.get("disagreement"):
        lines.append(
            f"- This form holds no training row. Out of fold it differs from model {card['exported_from']} by "
            f"{apart['mean']:.3f} years on average (99% within {apart['p99']:.3f}), with error {apart['mae']:.2f}."
        )
    lines.append("- A new scanner or pipeline can shift every gap by years. Use `adapt_to` with 20 reference people.")
    lines += [f"- Warning from training: {warning}" for warning in card["warnings"]]
    for name, features in card["features"].items():
        lines += ["", f"## Features of `{name}`", "", ", ".join(f"`{feature}`" for feature in features)]
    return "\n".join(lines) + "\n"
