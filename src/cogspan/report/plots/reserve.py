"""Figures of the reserve index, its proxies and their moderation."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from cogspan.report.plot import (
    COLOURS,
    DASHES,
    beeswarm,
    dependence,
    label_axes,
    legend,
    plot,
    short,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHAP_UNIT = "SHAP value (SDs of the index)"
_SHAP = """SELECT input AS feature, value, shap FROM proxy_shap
    WHERE analysis = $name AND cohort = $cohort AND proxy = $proxy AND input <> '(baseline)'"""
# A proxy is explained where it was trained. A published one was trained elsewhere, so in its largest cohort.
_EXPLAINED = """
    SELECT analysis AS name, cohort, score AS proxy FROM reserve_scores WHERE score <> 'rri' AND value IS NOT NULL
        AND (analysis, cohort, score) IN (SELECT DISTINCT (analysis, cohort, proxy) FROM proxy_shap)
    GROUP BY analysis, cohort, score QUALIFY bool_or(is_out_of_fold) OR row_number()
        OVER (PARTITION BY analysis, score ORDER BY bool_or(is_out_of_fold) DESC, count(*) DESC, cohort) = 1"""


@plot(
    "Correlations among the index (rri), its proxies and the single measures, in people whom the proxies never saw.",
    "SELECT DISTINCT analysis AS name, cohort FROM reserve_correlations WHERE r IS NOT NULL",
    asset="reserve_scores",
    rows="""SELECT "first", "second", r FROM reserve_correlations
        WHERE analysis = $name AND cohort = $cohort AND r IS NOT NULL
        QUALIFY dense_rank() OVER (ORDER BY split <> 'cross_fitted', split) = 1""",
)
def correlogram(axes: Axes, rows: pl.DataFrame) -> None:
    names = sorted({*rows["first"], *rows["second"]}, key=lambda name: (name != "rri", name))
    matrix = np.full((len(names), len(names)), np.nan)
    for first, second, r in rows.rows():
        column, row = sorted((names.index(first), names.index(second)))
        matrix[row, column] = r
        axes.text(column, row - 1, f"{r:.2f}", ha="center", va="center", fontsize=min(9, 60 / len(names)))
    image = axes.imshow(matrix[1:, :-1], cmap="coolwarm", vmin=-1, vmax=1, aspect="auto")
    axes.set_xticks(range(len(names) - 1), [short(name, 16) for name in names[:-1]], rotation=30, ha="right")
    axes.set_yticks(range(len(names) - 1), [short(name, 16) for name in names[1:]])
    axes.figure.colorbar(image, label="Pearson r")


@plot("What drives the proxy {proxy}. Grey marks a missing or categorical input.", _EXPLAINED, rows=_SHAP)
def proxy_shap(axes: Axes, rows: pl.DataFrame) -> None:
    beeswarm(axes, rows, _SHAP_UNIT)


@plot(
    "How the proxy {proxy} depends on {input}, one of its two most important numeric inputs.",
    f"""SELECT name, cohort, proxy, input FROM ({_EXPLAINED}) JOIN proxy_shap USING (cohort, proxy)
        WHERE analysis = name AND value IS NOT NULL GROUP BY name, cohort, proxy, input
        QUALIFY row_number() OVER (PARTITION BY name, cohort, proxy ORDER BY avg(abs(shap)) DESC, input) <= 2""",
    rows=f"{_SHAP} AND input = $input AND value IS NOT NULL",
)
def proxy_dependence(axes: Axes, rows: pl.DataFrame) -> None:
    dependence(axes, rows, _SHAP_UNIT)


@plot(
    "Predicted course by {moderator}, at the slowest and the fastest rate of brain change, with 95% bands.",
    "SELECT DISTINCT analysis AS name, cohort, moderator FROM moderation_trajectories",
    asset="moderation_tests",
    rows="""SELECT moderator_value, level, atrophy_rate, time, predicted, predicted_low, predicted_high
        FROM moderation_trajectories WHERE analysis = $name AND cohort = $cohort AND moderator = $moderator
        AND (moderator_value IS NULL OR level <> 'average')""",
)
def trajectories(axes: Axes, rows: pl.DataFrame) -> None:
    rates = sorted(set(rows["atrophy_rate"]), key=abs)
    for colour, level in zip(COLOURS, rows["level"].unique(maintain_order=True), strict=False):
        for dashes, rate in zip(DASHES, dict.fromkeys((rates[0], rates[-1])), strict=False):
            own = rows.filter(level=level, atrophy_rate=rate)
            band = (own["predicted_low"].to_numpy(), own["predicted_high"].to_numpy())
            axes.fill_between(own["time"], *band, color=colour, alpha=0.12, linewidth=0)
            axes.plot(
                own["time"], own["predicted"], dashes, color=colour, label=f"{short(level, 10)}, {rate:.2g} SD/year"
            )
    label_axes(axes, "Time since baseline (years)", "Predicted outcome (its own unit)")
    legend(axes)
