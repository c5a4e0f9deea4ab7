"""What all the pictures share: their style, their scales, and how they show the spread of trials."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Columns: TypeAlias = Mapping[str, Any]

# Okabe and Ito's colours, which stay apart for colour-blind readers; markers tell them apart in grey too.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333"]
_MARKERS = "osD^vP"
GREY = "#666666"
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "xtick.minor.size": 0,
    "ytick.minor.size": 0,
}


def look_of(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": _MARKERS[number % len(_MARKERS)]}


def add_panels(figure: Figure, titles: Sequence[str], **layout: Any) -> list[Axes]:
    panels = list(figure.subplots(1, len(titles), squeeze=False, **layout)[0])
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title)
    return panels


def add_legend(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    if not labels:
        return
    letters_across = 14 * figure.get_figwidth()
    most_across = max(1, int(letters_across // (max(map(len, labels)) + 6)))
    fits_one_row = sum(len(label) + 8 for label in labels) <= letters_across
    rows = 1 if fits_one_row else math.ceil(len(labels) / most_across)
    figure.set_figheight(figure.get_figheight() + 0.18 * (rows - 1))
    figure.legend(handles, labels, loc="outside lower center", ncols=math.ceil(len(labels) / rows))


def positive(values: Any) -> NDArray[np.float64]:
    """With a gap for whatever a logarithmic axis cannot show."""
    values = np.asarray(values, dtype=float)
    return np.where(np.isfinite(values) & (values > 0), values, np.nan)


def log_y(axes: Axes, values: Any) -> None:
    if np.isfinite(positive(values)).any():
        axes.set_yscale("log", nonpositive="mask")


def signed_log_y(axes: Axes, values: Any) -> None:
    """Logarithmic on both sides of zero, down to a thousandth of the largest magnitude."""
    sizes = positive(np.abs(values))
    if np.isfinite(sizes).any():
        axes.set_yscale("symlog", linthresh=10.0 ** math.floor(math.log10(np.nanmax(sizes)) - 2))
    axes.axhline(0, color=GREY, linewidth=0.8, zorder=1)


def rows_of_labels(figure: Figure, axes: Axes, labels: Sequence[str]) -> None:
    figure.set_figheight(1.6 + 0.3 * len(labels))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)


def doubling_x(axes: Axes, values: Any) -> None:
    ticks = np.unique(values)
    has_room = axes.get_position().width > 0.25
    ticks = ticks[:: math.ceil(len(ticks) / (6 if has_room else 3))]
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks, [str(tick) for tick in ticks])


def spread_of(columns: Columns, measure: str) -> NDArray[np.float64] | None:
    """A row of low ends and one of high ends, if the table has statistics of trials that give them."""
    for low, high in [("q1", "q3"), ("min", "max")]:
        if f"{measure}.{low}" in columns and f"{measure}.{high}" in columns:
            return np.array([columns[f"{measure}.{low}"], columns[f"{measure}.{high}"]])
    if f"{measure}.sd" in columns:
        return np.array([columns[measure] + side * columns[f"{measure}.sd"] for side in (-1, 1)])
    return None


def draw_curve(axes: Axes, columns: Columns, measure: str, rows: Any, x: Any, **look: Any) -> None:
    """Some rows of a measure as a line, in a band that shows their spread."""
    axes.plot(x[rows], columns[measure][rows], **look)
    if (spread := spread_of(columns, measure)) is not None:
        axes.fill_between(x[rows], *spread[:, rows], color=look["color"], alpha=0.2, linewidth=0)


def draw_points(
    axes: Axes, columns: Columns, measure: str, rows: Any, places: Any, *, sideways: bool, **look: Any
) -> None:
    """Some rows of a measure as points, one at each of `places`, on strokes that show their spread."""
    values = columns[measure][rows]
    axes.plot(*((values, places) if sideways else (places, values)), linestyle="", markersize=6, **look)
    if (spread := spread_of(columns, measure)) is not None:
        (axes.hlines if sideways else axes.vlines)(places, *spread[:, rows], color=look["color"], linewidth=1)
