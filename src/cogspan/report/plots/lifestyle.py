"""Figures of lifestyle classes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import polars as pl

from cogspan.report.plot import (
    COLOURS,
    DASHES,
    label_axes,
    legend,
    plot,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CHOSEN = "analysis = $name AND cohort = $cohort AND is_chosen"


@plot(
    "The curves of the chosen solution, with 95% bands. Class 1 is the least favourable.",
    "SELECT DISTINCT analysis AS name, cohort FROM lifestyle_curves WHERE is_chosen",
    asset="lifestyle_classes",
    curves=f"SELECT class, age, estimate, low, high FROM lifestyle_curves WHERE {_CHOSEN}",
    classes=f"SELECT class, share FROM lifestyle_classes WHERE {_CHOSEN}",
    unit="""SELECT CASE WHEN (entry ->> 'standardise') = 'true' THEN 'z-score within the wave'
        ELSE coalesce((entry ->> 'score') || ' (its own unit)', 'Healthy behaviours (count)') END
        FROM (SELECT settings::JSON -> 'analyses' -> ('/' || $name) AS entry FROM snapshot)""",
)
def curves(axes: Axes, curves: pl.DataFrame, classes: pl.DataFrame, unit: pl.DataFrame) -> None:
    for position, (name, share) in enumerate(classes.rows()):
        own, colour = curves.filter(pl.col("class") == name), COLOURS[position % len(COLOURS)]
        label = f"Class {name} ({share:.0%})" if classes.height > 1 else "Everyone: no distinct classes"
        axes.fill_between(
            own["age"], own["low"].to_numpy(), own["high"].to_numpy(), color=colour, alpha=0.2, linewidth=0
        )
        axes.plot(own["age"], own["estimate"], color=colour, linestyle=DASHES[position % len(DASHES)], label=label)
    label_axes(axes, "Age (years)", unit.item())
    legend(axes)
