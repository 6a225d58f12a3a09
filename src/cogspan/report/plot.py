"""How a figure is declared, and the marks that several figures share."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct with colour-blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
BLUE, ORANGE, GREY = COLOURS[0], COLOURS[1], "#666666"
DASHES = ("-", "--", ":", "-.")
MARKERS = "osD^vP<X"
MOST_ROWS = 40
"""Of a figure that has a row per item. Its query keeps the most notable, and its caption says so."""


@dataclass(frozen=True)
class Plot:
    draw: Callable[..., None]
    caption: str
    """With a `{field}` for any column of `each`."""
    each: str
    """A query with one row per figure: `name`, optionally `cohort`, and whatever else `queries` take as `$field`."""
    queries: dict[str, str]
    """The rows that `draw` gets, by argument."""
    files: dict[str, str]
    """The files of the model or analysis whose bytes `draw` gets, by argument."""
    asset: str | None
    """The Dagster asset that also shows it. Only for figures without a mark per person."""


def plot(
    caption: str, each: str, *, asset: str | None = None, files: dict[str, str] | None = None, **queries: str
) -> Callable[[Callable[..., None]], Plot]:
    return lambda draw: Plot(draw, caption, each, queries, files or {}, asset)


def short(label: object, width: int = 28) -> str:
    """A label that fits. It is cut in the middle, because names tend to differ at their ends."""
    text = " ".join(str(label).split())
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-(width // 2) + 1 :]}"


def label_axes(axes: "Axes", x: str, y: str = "") -> None:
    axes.set_xlabel(textwrap.fill(x, 44, max_lines=3))
    axes.set_ylabel(textwrap.fill(y, 36, max_lines=3))


def scatter(axes: "Axes", x: Any, y: Any, **style: Any) -> None:
    """Drawn as a bitmap, so that the file's size does not grow with the cohort."""
    size, alpha = np.clip(3000 / max(len(x), 1), 2, 12), np.clip(400 / max(len(x), 1), 0.12, 0.6)
    defaults: dict[str, Any] = {"s": size, "alpha": alpha, "linewidths": 0, "rasterized": True}
    defaults |= {} if "c" in style else {"color": BLUE}
    axes.scatter(np.asarray(x), np.asarray(y), **(defaults | style))


def trend(axes: "Axes", x: pl.Series, y: pl.Series, color: str = ORANGE, **style: Any) -> None:
    if x.n_unique() > 1:
        ends = np.array([x.min(), x.max()])
        axes.plot(ends, np.polynomial.Polynomial.fit(x.to_numpy(), y.to_numpy(), 1)(ends), color=color, **style)


def reference_line(axes: "Axes", *, x: float | None = None, y: float | None = None) -> None:
    (axes.axhline if x is None else axes.axvline)(x or y or 0, color=GREY, linewidth=0.8, linestyle="--", zorder=0)


def legend(axes: "Axes", columns: int = 2) -> None:
    """Above the axes, where it can cover nothing."""
    axes.figure.legend(loc="outside upper center", ncols=columns, frameon=False, columnspacing=1.2)


def name_rows(axes: "Axes", labels: Sequence[object], inches_each: float = 0.24) -> None:
    """A row per label from the top down, in a figure tall enough for them."""
    axes.set_yticks(range(len(labels)), [str(label) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.figure.set_figheight(max(1.9, 1.15 + inches_each * len(labels)))  # type: ignore[union-attr]


def forest(axes: "Axes", rows: pl.DataFrame, x_label: str) -> None:
    """Intervals `low`–`high` around `estimate`: a row per `label`, and a colour and marker per `series`."""
    labels, series = rows["label"].unique(maintain_order=True).to_list(), rows["series"].unique().sort().to_list()
    for position, name in enumerate(series):
        own = rows.filter(series=name)
        y = np.array([labels.index(label) for label in own["label"]]) + 0.7 * ((position + 0.5) / len(series) - 0.5)
        colour = COLOURS[position % len(COLOURS)]
        axes.hlines(y, own["low"].to_numpy(), own["high"].to_numpy(), color=colour)
        axes.plot(
            own["estimate"], y, MARKERS[position % len(MARKERS)], color=colour, markersize=4, label=short(name, 22)
        )
    name_rows(axes, ["\n".join(short(line) for line in label.split("\n")) for label in labels], 0.36)
    reference_line(axes, x=0)
    label_axes(axes, x_label)
    legend(axes)


def boxes(axes: "Axes", groups: dict[str, pl.Series], colours: Sequence[str] | None = None) -> None:
    """A horizontal box per group. Outliers are not drawn: each would be one person."""
    values = [group.to_numpy() for group in groups.values()]
    drawn = axes.boxplot(
        values, positions=range(len(groups)), orientation="horizontal", showfliers=False, widths=0.6, patch_artist=True
    )
    for box, median, colour in zip(drawn["boxes"], drawn["medians"], colours or [BLUE] * len(groups), strict=True):
        box.set(facecolor=(colour, 0.35), edgecolor=colour)
        median.set(color="black")
    name_rows(axes, list(groups))


def beeswarm(axes: "Axes", rows: pl.DataFrame, x_label: str, most: int = 12) -> None:
    """`shap` by `feature`, the most important first, coloured by the rank of `value`."""
    ranked = rows.group_by("feature").agg(size=pl.col("shap").abs().mean()).sort("size", "feature", descending=True)
    features = ranked["feature"].head(most).to_list()
    for position, feature in enumerate(features):
        own = rows.filter(feature=feature)
        shap = own["shap"].to_numpy()
        counts, edges = np.histogram(shap, 40)
        crowding = counts[np.clip(np.digitize(shap, edges) - 1, 0, 39)] / counts.max()
        y = position + 0.4 * crowding * np.random.default_rng(position).uniform(-1, 1, len(shap))
        ranks = ((own["value"].rank() - 0.5) / max(own["value"].count(), 1)).to_numpy()
        scatter(axes, shap[np.isnan(ranks)], y[np.isnan(ranks)], color="#BBBBBB", s=4)
        scatter(axes, shap, y, c=ranks, cmap="viridis", vmin=0, vmax=1, s=4, alpha=0.8)
    bar = axes.figure.colorbar(axes.collections[-1], ticks=[0, 1], aspect=30, label="Value")
    bar.ax.set_yticklabels(["low", "high"])
    name_rows(axes, [short(feature, 22) for feature in features])
    reference_line(axes, x=0)
    label_axes(axes, x_label)


def dependence(axes: "Axes", rows: pl.DataFrame, y_label: str) -> None:
    scatter(axes, rows["value"], rows["shap"])
    reference_line(axes, y=0)
    label_axes(axes, f"{rows['feature'][0]} (its own unit)", y_label)
