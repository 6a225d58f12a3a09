"""SHAP values of held-out people, by feature, measure and region (Fili et al. 2025, fig. 2)."""

import re

import numpy as np
import polars as pl

from cogspan.agers import tables
from cogspan.agers.equation import CLASSES, DECLINER, POSITIVE
from cogspan.agers.evaluation import MAIN, Part
from cogspan.agers.inputs import Inputs
from cogspan.agers.people import People
from cogspan.outcome import Outcome

_STORED_FEATURES = 30
_SKELETON_MEASURES = ("FA", "MD", "MO", "L1", "L2", "L3", "ICVF", "OD", "ISOVF")
_OTHER_MEASURES = ("AD", "RD", "ODI", "NDI", "thickness", "area", "volume", "curvature", "contrast", "intensity")
_MEASURES = {name.casefold(): name for name in (*_SKELETON_MEASURES, *_OTHER_MEASURES)}
# UK Biobank numbers its skeleton fields measure by measure, with the same 48 tracts in each.
_FIRST_SKELETON_FIELD, _TRACTS = 25056, 48
_FIELD = re.compile(r"(?:participant\.p|p|f\.|n_)?(25\d{3})(?:[-_.]i?\d+)*")
_FILLER = re.compile(r"\bon FA skeleton\b|^(weighted-)?mean\b|\b(in|of)\b|\| Instance \d", re.IGNORECASE)


def measure_and_region(feature: str, feature_set: str, pattern: str | None = None) -> tuple[str, str]:
    """Split a feature's name. One that names no measure is its own region, with its set as the measure."""
    if pattern:
        match = re.search(pattern, feature)
        return (match["measure"] or feature_set, match["region"] or feature) if match else (feature_set, feature)
    if field := _FIELD.fullmatch(feature):
        measure, tract = divmod(int(field[1]) - _FIRST_SKELETON_FIELD, _TRACTS)
        if 0 <= measure < len(_SKELETON_MEASURES):
            return _SKELETON_MEASURES[measure], f"tract {tract + 1:02}"
    words = re.findall(r"[^\W_]+", _FILLER.sub(" ", feature))
    for position, word in enumerate(words):
        if word.casefold() in _MEASURES:
            return _MEASURES[word.casefold()], " ".join(words[:position] + words[position + 1 :]) or feature
    return feature_set, feature


def add_explanation(outcome: Outcome, people: People, inputs: Inputs, parts: list[Part], pattern: str | None) -> None:
    if any(MAIN not in part.trials for part in parts):
        return
    trials = [part.trials[MAIN] for part in parts]
    rows = np.concatenate([trial.rows for trial in trials])
    if not len(rows):
        return
    shap = np.zeros((len(rows), len(inputs.names)))
    start = 0
    for trial in trials:
        shap[start : (start := start + len(trial.rows)), trial.columns] = trial.shap

    features = zip(inputs.names[inputs.covariates :], inputs.feature_sets, strict=True)
    splits = [measure_and_region(name.removeprefix(f"{key}."), key, pattern) for name, key in features]
    summary = pl.DataFrame(
        [(None, None)] * inputs.covariates + splits, {"measure": pl.String, "region": pl.String}, orient="row"
    ).with_columns(
        feature=pl.Series(inputs.names),
        is_covariate=pl.col("measure").is_null(),
        mean_abs_shap=np.abs(shap).mean(axis=0),
    )
    summary = summary.with_columns(rank=pl.col("mean_abs_shap").rank("ordinal", descending=True))
    outcome.add(tables.AGER_SHAP, summary)
    for grouping in ("measure", "region"):
        sums = (
            summary.filter(~pl.col("is_covariate"))
            .group_by(member=grouping, maintain_order=True)
            # Rounded, since the order of a parallel sum is not fixed.
            .agg(features=pl.len(), sum_abs_shap=pl.col("mean_abs_shap").sum().round(12))
        )
        outcome.add(tables.AGER_SHAP_GROUPS, sums.with_columns(summed_by=pl.lit(grouping)))

    is_positive = np.concatenate([trial.is_positive for trial in trials])
    owners = people.owners[rows].with_columns(
        pl.Series("class", np.where(is_positive, CLASSES[POSITIVE], CLASSES[DECLINER]))
    )
    for column in np.flatnonzero((summary["rank"] <= _STORED_FEATURES) & (summary["mean_abs_shap"] > 0)):
        values = {"feature": pl.lit(inputs.names[column]), "value": inputs.X[rows, column], "shap": shap[:, column]}
        outcome.add(tables.AGER_SHAP_VALUES, owners.with_columns(**values))
