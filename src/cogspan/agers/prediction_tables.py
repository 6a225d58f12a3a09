"""The tables of held-out performance and of feature selection."""

import numpy as np
import polars as pl

from cogspan.agers import tables
from cogspan.agers.evaluation import INPUT_ARMS, MAIN, SELECTION_ARMS, Part, Task, held_out, null_auc
from cogspan.agers.inputs import Inputs
from cogspan.agers.people import People
from cogspan.agers.performance import gain, performance, roc_points
from cogspan.agers.settings import ClassifierName
from cogspan.compute import Compute
from cogspan.errors import Skipped
from cogspan.outcome import Outcome


def add_performance(outcome: Outcome, people: People, task: Task, parts: list[Part], compute: Compute) -> None:
    for arm in task.arms:
        for classifier in task.settings.classifiers:
            try:
                row = _measure(outcome, people, task, parts, arm, classifier)
            except Skipped as reason:
                row = {"reason": str(reason)}
            if arm == MAIN and classifier == task.settings.classifiers[0]:
                outcome.check(
                    "classes_could_be_predicted",
                    "auc" in row,
                    f"Evaluated on {row['n']} held-out people." if "auc" in row else f"No AUC: {row['reason']}.",
                )
                if "auc" in row and (shuffles := task.settings.permutations):
                    null = compute.map(null_auc, task, range(shuffles), "shuffled ager labels", resumable=True)
                    row["p_permutation"] = (1 + np.sum(np.fromiter(null, float) >= row["auc"] - 1e-12)) / (1 + shuffles)
            table, column = (
                (tables.AGER_METRICS, "inputs") if arm in INPUT_ARMS else (tables.AGER_ALTERNATIVES, "alternative")
            )
            outcome.add(table, [{"classifier": classifier, column: arm, **row}])


def _measure(
    outcome: Outcome, people: People, task: Task, parts: list[Part], arm: str, classifier: ClassifierName
) -> dict:
    predictions = held_out(parts, arm, classifier)
    row = performance(predictions)
    row["features_kept"] = float(
        np.mean([np.sum(part.trials[arm].columns >= task.inputs.covariates) for part in parts])
    )
    if arm == MAIN and task.inputs.feature_sets and all("covariates" in part.trials for part in parts):
        row |= gain(predictions, held_out(parts, "covariates", classifier))

    false, true = roc_points(predictions)
    curve = pl.DataFrame({"point": range(len(true)), "false_positive_rate": false, "true_positive_rate": true})
    outcome.add(tables.AGER_ROC, curve.with_columns(classifier=pl.lit(classifier), curve=pl.lit(arm)))
    if arm in INPUT_ARMS:
        outcome.add(
            tables.AGER_PREDICTIONS,
            people.owners[predictions.rows].with_columns(
                classifier=pl.lit(classifier),
                inputs=pl.lit(arm),
                fold=predictions.folds,
                is_positive=predictions.is_positive,
                decision=predictions.decisions,
            ),
        )
    return row


def add_selection(outcome: Outcome, inputs: Inputs, whole: Part, parts: list[Part]) -> None:
    """What the stages kept on everyone, beside how often the outer folds agreed."""
    if MAIN not in whole.trials:
        return
    trial, columns = whole.trials[MAIN], np.arange(len(inputs.names))
    selector, is_covariate = trial.selector, columns < inputs.covariates
    steps, importances = np.full(len(columns), np.nan), np.zeros(len(columns))
    steps[selector.kept_["sequential"]] = 1 + np.arange(len(selector.kept_["sequential"]))
    importances[trial.columns] = trial.importances
    by_fold = [np.isin(columns, part.trials[MAIN].columns) for part in parts if MAIN in part.trials]
    stages = {stage: selector.kept_[stage] for stage in ("information", "correlation", "l1")}
    stages |= {arm: whole.trials[arm].columns for arm in SELECTION_ARMS if arm in whole.trials}
    outcome.add(
        tables.AGER_SELECTION,
        pl.DataFrame(
            {
                "feature": inputs.names,
                "is_covariate": is_covariate,
                "information": selector.information_,
                **{f"kept_by_{stage}": is_covariate | np.isin(columns, kept) for stage, kept in stages.items()},
                "is_selected": selector.get_support(),
                "step": pl.Series(steps, nan_to_null=True),
                "fold_share": np.mean(by_fold, axis=0) if by_fold else None,
                "importance": importances,
            }
        ),
    )
    for stage, curve in selector.curves_.items():
        rows = pl.DataFrame({"features": curve.sizes, "auc": curve.aucs, "c": curve.c}).with_row_index("step")
        outcome.add(
            tables.AGER_SELECTION_STEPS,
            rows.with_columns(stage=pl.lit(stage), is_chosen=pl.col("step") == curve.chosen),
        )
