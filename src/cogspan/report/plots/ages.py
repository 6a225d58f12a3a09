"""Figures of age models."""

from __future__ import annotations

import gzip
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from cogspan.report.plot import (
    BLUE,
    GREY,
    MOST_ROWS,
    ORANGE,
    boxes,
    label_axes,
    legend,
    name_rows,
    plot,
    reference_line,
    scatter,
    short,
    trend,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SCORED = "SELECT DISTINCT model AS name, cohort FROM age_gaps WHERE predicted_age IS NOT NULL"
_CORRECTED = f"{_SCORED} AND gap_corrected IS NOT NULL"
_FIRST_VISITS = """
    SELECT age_gaps.age, predicted_age, gap, gap_corrected, is_reference, sex, site
    FROM age_gaps JOIN visits USING (cohort, participant_id, visit_id)
    WHERE model = $name AND cohort = $cohort AND gap IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY participant_id ORDER BY time, visit_id) = 1"""
_FEWEST_IN_A_BOX = 5


@plot("Predicted against true age, uncorrected, at each person's first scored visit.", _SCORED, rows=_FIRST_VISITS)
def predicted_age(axes: Axes, rows: pl.DataFrame) -> None:
    for is_reference, label, colour, marker in ((True, "Reference", BLUE, "o"), (False, "Others", ORANGE, "^")):
        if (own := rows.filter(is_reference=is_reference)).height:
            colour = colour if rows["is_reference"].any() else BLUE
            scatter(axes, own["age"], own["predicted_age"], color=colour, marker=marker, label=label)
    axes.axline((rows["age"][0], rows["age"][0]), slope=1, color=GREY, linewidth=0.8, linestyle="--")
    label_axes(axes, "Age (years)", "Predicted age (years)")
    if rows["is_reference"].n_unique() > 1:
        legend(axes)


@plot("The gap against age, before and after correction, with least-squares lines.", _CORRECTED, rows=_FIRST_VISITS)
def gap_by_age(axes: Axes, rows: pl.DataFrame) -> None:
    rows = rows.drop_nulls("gap_corrected")
    for column, label, colour, dashes in (
        ("gap", "Uncorrected", ORANGE, "--"),
        ("gap_corrected", "Corrected", BLUE, "-"),
    ):
        scatter(axes, rows["age"], rows[column], color=colour, alpha=0.25)
        trend(axes, rows["age"], rows[column], color=colour, linestyle=dashes, label=label)
    reference_line(axes, y=0)
    label_axes(axes, "Age (years)", "Gap (years)")
    legend(axes)


@plot(
    f"The corrected gap by sex and site, as box plots of the largest groups of {_FEWEST_IN_A_BOX} or more.",
    f"{_CORRECTED} GROUP BY ALL HAVING count(DISTINCT participant_id) >= {_FEWEST_IN_A_BOX}",
    asset="age_gaps",
    rows=_FIRST_VISITS,
)
def gap_by_group(axes: Axes, rows: pl.DataFrame) -> None:
    rows = rows.drop_nulls("gap_corrected")
    groups = {f"Everyone ({rows.height:,})": rows["gap_corrected"]}
    for variable in ("sex", "site"):
        counts = rows[variable].drop_nulls().value_counts().filter(pl.col("count") >= _FEWEST_IN_A_BOX)
        for level, count in counts.sort("count", variable).tail(MOST_ROWS // 2).sort(variable).rows():
            groups[f"{variable}: {short(level, 16)} ({count:,})"] = rows["gap_corrected"].filter(
                rows[variable] == level
            )
    boxes(axes, groups)
    reference_line(axes, x=0)
    label_axes(axes, "Corrected gap (years)")


@plot(
    "The features that move the predicted ages most.",
    "SELECT DISTINCT model AS name, cohort FROM age_importance",
    rows="SELECT rank, feature, importance FROM age_importance WHERE model = $name AND cohort = $cohort AND rank <= 12",
)
def importance(axes: Axes, rows: pl.DataFrame) -> None:
    axes.barh(range(rows.height), rows["importance"], color=BLUE)
    name_rows(axes, [short(feature) for feature in rows["feature"]])
    label_axes(axes, "Mean absolute contribution (years)")


@plot(
    "Cross-validated error against its null. Both come from one untuned learner.",
    "SELECT DISTINCT model AS name FROM model_null_draws",
    asset="model_nulls",
    draws="SELECT value FROM model_null_draws WHERE model = $name AND metric = 'mae'",
    observed="SELECT observed, p FROM model_nulls WHERE model = $name AND metric = 'mae'",
)
def null(axes: Axes, draws: pl.DataFrame, observed: pl.DataFrame) -> None:
    error, p = observed.row(0)
    bins = np.histogram_bin_edges([error, *draws["value"]], 60).tolist()
    axes.hist(draws["value"], bins, color=BLUE, label=f"{draws.height:,} shuffles of age")
    axes.axvline(error, color=ORANGE, label=f"True ages, p = {p:.2g}")
    label_axes(axes, "Mean absolute error (years)", "Shuffles")
    legend(axes)


@plot(
    "Voxel weights on axial slices of the training people's mean grey matter, left on the left.",
    "SELECT DISTINCT model AS name FROM voxel_weights",
    asset="age_models",
    files={"weights": "standardised_weights.nii.gz", "anatomy": "mean_grey_matter.nii.gz"},
)
def weight_map(axes: Axes, weights: bytes, anatomy: bytes) -> None:
    from nibabel import Nifti1Image

    image, background = (Nifti1Image.from_bytes(gzip.decompress(file)) for file in (weights, anatomy))
    values, grey_matter = image.get_fdata(), background.get_fdata()
    # The heaviest slice of each sixth of the model, so that the six neither cluster nor miss the weights.
    mass = np.abs(values).sum(axis=(0, 1))
    levels = [part[mass[part].argmax()] for part in np.array_split(np.flatnonzero(mass), 6) if len(part)]
    limit = np.quantile(np.abs(values[values != 0]), 0.995)
    for position, level in enumerate(levels):
        left, bottom = position % 3, -1.3 * (position // 3)
        place: dict[str, Any] = {"origin": "lower", "extent": (left, left + 1, bottom, bottom + 1.2)}
        axes.imshow(grey_matter[:, :, level].T, cmap="Greys", vmin=0, vmax=2.5 * grey_matter.max(), **place)
        shown = np.ma.masked_inside(values[:, :, level].T, -0.05 * limit, 0.05 * limit)
        colours = axes.imshow(shown, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest", **place)
        axes.text(left + 0.5, bottom + 1.16, f"z = {image.affine[2] @ (0, 0, level, 1):g} mm", ha="center")
    label = "Weight (years per SD of grey matter)"
    axes.figure.colorbar(colours, location="bottom", shrink=0.7, aspect=30, extend="both", label=label)
    axes.figure.set_figheight(4.5)  # type: ignore[union-attr]
    axes.set(xlim=(0, 3), ylim=(-1.3, 1.3))
    axes.set_axis_off()
