"""Figures of Positive-Agers and Cognitive Decliners."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from cogspan.report.plot import (
    BLUE,
    COLOURS,
    DASHES,
    GREY,
    ORANGE,
    beeswarm,
    boxes,
    dependence,
    label_axes,
    legend,
    plot,
    reference_line,
    short,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CLASSES = {
    "cognitive_decliner": ("Decliner", ORANGE),
    "normal_ager": ("Normal", "#999999"),
    "positive_ager": ("Positive-Ager", BLUE),
}
_CURVES = {"all": "All inputs", "features": "Features only", "covariates": "Covariates only"}
_OWN = "analysis = $name AND cohort = $cohort"
_PEOPLE = "analysis = $name AND $cohort IN (cohort, 'pooled')"
_EXPLAINED = "SELECT DISTINCT analysis AS name, cohort FROM ager_shap WHERE mean_abs_shap > 0"
_SHAP = f"SELECT feature, value, shap FROM ager_shap_values WHERE {_PEOPLE}"
_SHAP_UNIT = "SHAP value (probability)"


@plot(
    "The score, by class.",
    "SELECT DISTINCT analysis AS name, cohort FROM ager_scores WHERE class IS NOT NULL",
    rows=f"SELECT class, score FROM ager_scores WHERE {_OWN} AND score IS NOT NULL",
)
def score(axes: Axes, rows: pl.DataFrame) -> None:
    scores = [rows.filter(pl.col("class") == name)["score"].to_numpy() for name in _CLASSES]
    labels, colours = zip(*_CLASSES.values(), strict=True)
    axes.hist(scores, 40, histtype="stepfilled", stacked=True, color=colours, label=labels)
    label_axes(axes, "Score (higher is better)", "People")
    legend(axes, columns=3)


@plot(
    "Positive-Agers against Decliners in held-out people, by {classifier}.",
    """SELECT analysis AS name, cohort, classifier FROM ager_metrics WHERE auc IS NOT NULL
        GROUP BY analysis, cohort, classifier QUALIFY row_number()
        OVER (PARTITION BY analysis, cohort ORDER BY classifier <> 'random_forest', classifier) = 1""",
    asset="ager_classes",
    rows=f"""SELECT curve, point, false_positive_rate, true_positive_rate, auc
        FROM ager_roc JOIN ager_metrics USING (analysis, cohort, classifier)
        WHERE {_OWN} AND classifier = $classifier AND curve = inputs AND auc IS NOT NULL""",
)
def roc(axes: Axes, rows: pl.DataFrame) -> None:
    for (curve, label), colour, dashes in zip(_CURVES.items(), COLOURS, DASHES, strict=False):
        if (own := rows.filter(curve=curve)).height:
            rates = (own["false_positive_rate"], own["true_positive_rate"])
            axes.plot(*rates, dashes, color=colour, label=f"{label}, AUC {own['auc'][0]:.2f}")
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    label_axes(axes, "False positive rate", "True positive rate")
    legend(axes)


@plot("What raises the probability of being a Positive-Ager, in held-out people.", _EXPLAINED, rows=_SHAP)
def ager_shap(axes: Axes, rows: pl.DataFrame) -> None:
    beeswarm(axes, rows, _SHAP_UNIT)


@plot(
    "How the prediction depends on {feature}, the most important feature.",
    """SELECT analysis AS name, cohort, feature FROM ager_shap WHERE mean_abs_shap > 0 AND rank <= 30
        QUALIFY row_number() OVER (PARTITION BY analysis, cohort ORDER BY is_covariate, rank) = 1""",
    rows=f"{_SHAP} AND feature = $feature AND value IS NOT NULL",
)
def ager_dependence(axes: Axes, rows: pl.DataFrame) -> None:
    dependence(axes, rows, _SHAP_UNIT)


@plot(
    "The five most important inputs by class: median, quartiles and whiskers.",
    _EXPLAINED,
    rows=f"""SELECT rank, feature, class, value FROM (FROM ager_shap_values WHERE {_PEOPLE})
        JOIN (FROM ager_shap WHERE {_OWN} AND rank <= 5) USING (feature) WHERE value IS NOT NULL""",
)
def features_by_class(axes: Axes, rows: pl.DataFrame) -> None:
    value = pl.col("value")
    rows = rows.with_columns(((value - value.mean()) / value.std()).over("feature").fill_nan(0).fill_null(0))
    groups = {key: own["value"] for key, own in rows.group_by("rank", "feature", "class", maintain_order=True)}
    labelled = {
        f"{rank}. {short(feature, 16)}: {_CLASSES[name][0]}": own for (rank, feature, name), own in groups.items()
    }
    boxes(axes, labelled, [_CLASSES[name][1] for _, _, name in groups])
    reference_line(axes, x=0)
    label_axes(axes, "Value (SDs from the mean)")


@plot(
    "Each class's curve, integrated from its slopes on age. Both visits are scored on the same scale.",
    "SELECT DISTINCT analysis AS name, cohort FROM ager_curves WHERE slope_kind = 'same_scale' AND score IS NOT NULL",
    rows=f"SELECT class, age, score FROM ager_curves WHERE {_OWN} AND slope_kind = 'same_scale' AND score IS NOT NULL",
)
def ager_trajectories(axes: Axes, rows: pl.DataFrame) -> None:
    for (name, (label, colour)), dashes in zip(_CLASSES.items(), DASHES, strict=False):
        if (own := rows.filter(pl.col("class") == name)).height:
            axes.plot(own["age"], own["score"], dashes, color=colour, label=label)
    label_axes(axes, "Age (years)", "Adjusted score (points)")
    legend(axes, columns=3)


@plot(
    "The tree that predicts the class from the first visit. Held out, it is {accuracy:.0%} accurate, against "
    "{majority_accuracy:.0%} for always naming the largest class.",
    """SELECT analysis AS name, cohort, accuracy, majority_accuracy FROM ager_first_visit
        WHERE rule = 'tree' AND accuracy IS NOT NULL""",
    rows=f"""SELECT node, variable, threshold, left_node, right_node, n, predicted_class, purity
        FROM ager_tree WHERE {_OWN} AND rule = 'tree'""",
)
def first_visit_tree(axes: Axes, rows: pl.DataFrame) -> None:
    nodes = {node["node"]: node for node in rows.iter_rows(named=True)}
    lines = 0

    def draw_branches(node: dict, depth: int, parent_line: int) -> None:
        nonlocal lines
        is_cut = node["threshold"] is not None
        tests = (f"≤ {node['threshold']:.4g}", f"> {node['threshold']:.4g}") if is_cut else ("known", "missing")
        for child, test in zip((nodes[node["left_node"]], nodes[node["right_node"]]), tests, strict=True):
            line = lines = lines + 1
            axes.plot(
                [depth + 0.3, depth + 0.3, depth + 0.9], [parent_line + 0.4, line, line], color=GREY, linewidth=0.8
            )
            axes.text(depth + 1, line, f"{short(node['variable'], 18)} {test}", va="center", fontsize=8)
            if child["variable"] is None:
                draw_leaf(child, line)
            else:
                draw_branches(child, depth + 1, line)

    def draw_leaf(node: dict, line: int) -> None:
        label, colour = _CLASSES[node["predicted_class"]]
        box = {"facecolor": (colour, 0.25), "linewidth": 0, "pad": 1.5}
        axes.text(
            30, line, f"{label}: {node['purity']:.0%} of {node['n']:,}", ha="right", va="center", fontsize=8, bbox=box
        )

    axes.text(0, 0, "Everyone", va="center", fontsize=8)
    draw_leaf(nodes[0], 0) if nodes[0]["variable"] is None else draw_branches(nodes[0], 0, 0)
    axes.set(xlim=(0, 30), ylim=(lines + 0.6, -0.6))
    axes.figure.set_figheight(0.4 + 0.19 * (lines + 1))  # type: ignore[union-attr]
    axes.set_axis_off()
