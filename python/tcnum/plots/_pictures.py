"""Each study's own picture."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tcnum.plots._drawing import (
    COLOURS,
    GREY,
    add_legend,
    add_panels,
    doubling_x,
    draw_curve,
    draw_points,
    log_y,
    look_of,
    positive,
    rows_of_labels,
    signed_log_y,
    spread_of,
)
from tcnum.plots._measures import Cases, draw_measure, is_dynamic, sweeps_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from tcnum._analysis.studies import Table

_BOUNDS = [("bound", "worst-case bound", "--"), ("probabilistic", "probabilistic bound", ":")]


def _groups(table: Table, column: str) -> Iterator[tuple[int, str, NDArray[np.bool_]]]:
    """Each distinct value of a column in the order of its first row: its number, itself, and its rows."""
    for number, value in enumerate(dict.fromkeys(table[column])):
        yield number, str(value), table[column] == value


def _error_panels(figure: Figure, table: Table, x: Any, x_label: str) -> list[Axes]:
    """Below the shared panels each design has its own, so that no bound lies under another's curve."""
    designs = list(_groups(table, "design"))
    across = math.ceil(len(designs) / math.ceil(len(designs) / 5))
    down = math.ceil(len(designs) / across)
    figure.set_figheight(3.4 + 2.1 * down)
    grid = figure.add_gridspec(1 + down, 2 * across, height_ratios=[1.4] + [1] * down)
    normwise = figure.add_subplot(grid[0, :across], title="Normwise error")
    bias = figure.add_subplot(grid[0, across:], title="Bias (negative: toward zero)")
    own: list[Axes] = []
    for number, design, rows in designs:
        look = look_of(number)
        draw_curve(normwise, table.columns, "normwise", rows, x, label=design, **look)
        draw_curve(bias, table.columns, "magnitude_bias", rows, x, **look)
        row, column = divmod(number, across)
        axes = figure.add_subplot(grid[1 + row, 2 * column : 2 * column + 2], sharey=own[0] if own else None)
        axes.set_title(textwrap.fill(design, 110 // across), fontsize=8.5)
        axes.tick_params(labelleft=column == 0, labelsize=7.5)
        axes.set_ylabel("" if column else "largest componentwise error")
        draw_curve(axes, table.columns, "componentwise", rows, x, **look)
        for name, _, style in _BOUNDS:
            axes.plot(x[rows], table[name][rows], color=GREY, linestyle=style, linewidth=1)
        own.append(axes)
    for name, label, style in _BOUNDS:
        if np.isfinite(table[name]).any():
            normwise.plot([], [], color=GREY, linestyle=style, linewidth=1, label=label)
    log_y(normwise, table["normwise"])
    signed_log_y(bias, table["magnitude_bias"])
    log_y(own[0], table["componentwise"])
    for axes in (normwise, bias, *own):
        axes.set_xlabel(x_label)
    add_legend(figure, normwise)
    return [normwise, bias, *own]


def _growth(figure: Figure, table: Table) -> None:
    for axes in _error_panels(figure, table, table["k"], "K"):
        doubling_x(axes, table["k"])


def _sweep(figure: Figure, table: Table) -> None:
    values = table["value"]
    numeric = values.dtype.kind == "i"
    wide = numeric and values.min() > 0 and values.max() >= 16 * values.min()
    # A length of 0 turns its feature off, so it has no place among the others.
    named = not numeric or (values.min() == 0 and values.max() >= 128)
    for axes in _error_panels(figure, table, values.astype(str) if named else values, table["parameter"][0]):
        if wide:
            doubling_x(axes, values)
        elif not named:
            axes.locator_params(axis="x", integer=True, nbins=6)


def _stages(figure: Figure, table: Table) -> None:
    stages = ["multiplication", "addition", "accumulation"]
    panels = add_panels(figure, ["Operands drawn in the low format", "Operands drawn in f32"], sharey=True)
    sizes = positive([table[stage] for stage in stages])
    floor, top = (np.nanmin(sizes) / 10, np.nanmax(sizes) * 1000) if np.isfinite(sizes).any() else (1e-12, 1)
    for axes, (_, _, drawn) in zip(panels, _groups(table, "drawn"), strict=True):
        width = 0.84 / drawn.sum()
        for number, design, rows in _groups(table, "design"):
            heights = [table[stage][rows & drawn][0] for stage in stages]
            places = np.arange(len(stages)) - 0.42 + width * (number + 0.5)
            axes.bar(places, heights, 0.92 * width, color=look_of(number)["color"], label=design)
            for stage, place, height in zip(stages, places, heights, strict=True):
                reach = height
                if (spread := spread_of(table.columns, stage)) is not None:
                    least, reach = spread[:, rows & drawn].ravel()
                    axes.vlines(place, least, reach, color="black", linewidth=1)
                text = f"{height:.1e}".replace("e-0", "e-") if height else "0"
                above = 1.5 * max(floor, reach)
                axes.text(place, above, text, ha="center", va="bottom", size=8, rotation=90 if height else 0)
        axes.set(yscale="log", ylim=(floor, top))
        axes.set_xticks(range(len(stages)), stages)
        axes.grid(visible=False, axis="x")
    add_legend(figure, panels[0])


def _chain(figure: Figure, table: Table) -> None:
    titles = [
        "Operands drawn in the low format",
        "Operands drawn in f32",
        "Chains that have overflowed",
    ]
    panels = add_panels(figure, titles)
    for number, design, rows in _groups(table, "design"):
        # Formats of equal precision give the same line, so later ones are drawn thinner.
        look = look_of(number) | {
            "markersize": max(2.5, 6 - 1.5 * number),
            "linewidth": max(1, 2.4 - 0.7 * number),
        }
        for side, _, drawn in _groups(table, "drawn"):
            draw_curve(
                panels[side], table.columns, "error", rows & drawn, table["length"], label=design, **look
            )
        draw_curve(panels[2], table.columns, "overflowed", rows & drawn, table["length"], **look)
    panels[1].sharey(panels[0])
    log_y(panels[0], table["error"])
    # A first product of low operands is almost exact, and would flatten the rest.
    later = positive(table["error"][table["length"] > 1])
    if np.isfinite(later).any():
        panels[0].set_ylim(np.nanmin(later) / 3, np.nanmax(later) * 2)
    panels[2].set_ylim(-0.04, 1.04)
    panels[2].yaxis.set_major_formatter("{x:.0%}")
    for axes in panels:
        axes.set_xlabel("products in the chain")
        axes.locator_params(axis="x", integer=True, nbins=8)
    add_legend(figure, panels[0])


def _scheme_names(table: Table) -> NDArray[np.str_]:
    """Each row's design and scheme."""
    costs = np.where(is_dynamic(table), "", [f" \N{MULTIPLICATION SIGN} {n:g}" for n in table["products"]])
    rows = zip(table["design"], table["scheme"], costs, table["accumulate"], strict=True)
    return np.array(
        [
            f"{design}{cost}" + (f", {scheme}" if place == "published" else "")
            for design, scheme, cost, place in rows
        ]
    )


def _multiword_against_k(figure: Figure, table: Table) -> None:
    is_plain, names = table["scheme"] == "none", _scheme_names(table)
    places = list(dict.fromkeys(table["accumulate"][~is_plain]))
    errors = positive(table["normwise"])
    figure.set_figheight(4.6)
    for axes, place in zip(add_panels(figure, places, sharey=True), places, strict=True):
        shown = (table["accumulate"] == place) & ~is_plain
        for number, name in enumerate(dict.fromkeys(names[shown])):
            rows = shown & (names == name)
            draw_curve(axes, table.columns, "normwise", rows, table["k"], label=name, **look_of(number))
        plain = table["design"][-1]
        look = {"color": GREY, "linestyle": "--", "linewidth": 1}
        draw_curve(axes, table.columns, "normwise", is_plain, table["k"], label=plain, **look)
        axes.legend(loc="upper left", bbox_to_anchor=(0, -0.16), fontsize=8, ncols=3 // min(len(places), 3))
        axes.set_xlabel("K")
        doubling_x(axes, table["k"])
        log_y(axes, errors)
    figure.axes[0].set_ylabel("normwise error")


def _multiword(figure: Figure, table: Table) -> None:
    if sweeps_words(table):
        for axes, x in zip(add_panels(figure, ["", ""], sharey=True), ["words", "products"], strict=True):
            draw_measure(axes, table, x, "normwise")
        add_legend(figure, figure.axes[0])
        return
    k = table["k"][-1]
    if (table["k"] != k).any():
        _multiword_against_k(figure, table)
        return
    (axes,) = add_panels(figure, [""])
    shown, names = table["scheme"] != "none", _scheme_names(table)
    labels = list(dict.fromkeys(names[shown]))
    errors = positive(table["normwise"])
    for number, place, rows in _groups(table, "accumulate"):
        if (rows & shown).any():
            heights = [
                labels.index(name) + (0 if place == "published" else 0.16 * (number - 1))
                for name in names[rows & shown]
            ]
            draw_points(
                axes,
                table.columns,
                "normwise",
                rows & shown,
                heights,
                sideways=True,
                label=place,
                **look_of(number),
            )
    for row, name in enumerate(labels):
        if (table["normwise"][shown & (names == name)] == 0).all():
            axes.text(0.01, row, "exact", transform=axes.get_yaxis_transform(), va="center")
    axes.axvline(errors[-1], color=GREY, linestyle="--", linewidth=1, label=table["design"][-1])
    axes.set_xscale("log", nonpositive="mask")
    axes.set_xlabel(f"normwise error at K = {k}")
    rows_of_labels(figure, axes, labels)
    add_legend(figure, axes)


_REFINEMENT_TITLES = {
    "steps": "Steps, where it converged",
    "iterations": "GMRES iterations, where it converged",
    "first_error": "Forward error before refinement",
    "forward_error": "Forward error after refinement",
    "backward_error": "Backward error after refinement",
}


def _refinement_of_one_matrix(figure: Figure, table: Table, measures: list[str]) -> None:
    cases = Cases.of(table).where_converged()
    labels = list(cases.series("condition"))
    places = np.arange(len(labels))
    panels = add_panels(
        figure, [textwrap.fill(_REFINEMENT_TITLES[each], 20) for each in measures], sharey=True
    )
    for axes, measure in zip(panels, measures, strict=True):
        draw_points(axes, cases.columns, measure, places, places, sideways=True, **look_of(0))
        axes.margins(x=0.1)
        if not measure.endswith("error"):
            axes.set_xlim(left=0)
            axes.locator_params(axis="x", integer=True, nbins=5)
        elif (table[measure] > 0).any():
            axes.set_xscale("log", nonpositive="mask")
    for place, outcome in enumerate(table["outcome"]):
        if outcome != "converged":
            panels[0].text(0.03, place, outcome, transform=panels[0].get_yaxis_transform(), va="center")
    rows_of_labels(figure, panels[0], labels)


def _refinement(figure: Figure, table: Table) -> None:
    x, measures = "condition", ["steps", "first_error", "forward_error"]
    if "step_limit" in table.columns:
        x, measures = "step_limit", ["forward_error", "backward_error"]
    elif (table["solver"] == "gmres").any():
        measures.insert(1, "iterations")
    if len(set(table[x])) == 1:
        _refinement_of_one_matrix(figure, table, measures)
        return
    panels = add_panels(
        figure,
        [textwrap.fill(_REFINEMENT_TITLES[each], 110 // len(measures)) for each in measures],
        sharex=True,
    )
    for axes, measure in zip(panels, measures, strict=True):
        draw_measure(axes, table, x, measure)
        axes.set_ylabel("")
        # A run that diverges would flatten the others.
        if measure.endswith("error") and axes.dataLim.minposy < 100 < axes.get_ylim()[1]:
            axes.set_ylim(axes.dataLim.minposy / 3, 100)
    add_legend(figure, panels[0])


def _error(figure: Figure, table: Table) -> None:
    columns = Cases.of(table).columns
    designs = list(columns["design"])
    sizes, shares = add_panels(
        figure, ["Normwise error", "Share of each step (%)"], sharey=True, width_ratios=[2, 3]
    )
    places = np.arange(len(designs))
    draw_points(sizes, columns, "normwise", places, places, sideways=True, marker="o", color=COLOURS[-1])
    if (columns["normwise"] > 0).any():
        sizes.set_xscale("log", nonpositive="mask")
    sizes.margins(x=0.12)
    left = np.zeros(len(designs))
    for number, measure in enumerate(name for name in table["measure"] if name.startswith("share.")):
        widths = 100 * np.nan_to_num(columns[measure])
        label = measure.removeprefix("share.").replace("_", " ")
        bars = shares.barh(places, widths, 0.7, left, color=look_of(number)["color"], label=label)
        shares.bar_label(
            bars, [f"{w:.0f}" if w >= 5 else "" for w in widths], label_type="center", color="white"
        )
        left += widths
    shares.set_xlim(0, 100)
    shares.grid(visible=False)
    rows_of_labels(figure, sizes, designs)
    add_legend(figure, shares)


def _features(figure: Figure, table: Table) -> None:
    (axes,) = add_panels(figure, [""])
    features = list(dict.fromkeys(table["feature"]))
    findings = dict(zip(zip(table["design"], table["feature"], strict=True), table["finding"], strict=True))
    designs = list(dict.fromkeys(table["design"]))
    for row, feature in enumerate(features):
        answers = [findings.get((design, feature)) for design in designs]
        kinds = list(dict.fromkeys(filter(None, answers)))
        for column, answer in enumerate(answers):
            if answer:
                colour = look_of(kinds.index(answer))["color"] if len(kinds) > 1 else GREY
                axes.barh(row, 0.98, 0.9, column - 0.49, color=colour, alpha=0.2)
                axes.text(column, row, answer, ha="center", va="center", fontsize=7.5)
    rows_of_labels(figure, axes, features)
    figure.set_size_inches(max(9, 1.7 + 1.55 * len(designs)), 0.8 + 0.25 * len(features))
    axes.set_xticks(range(len(designs)), designs)
    axes.set_xlim(-0.5, len(designs) - 0.5)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    axes.grid(visible=False)


def _faults(figure: Figure, table: Table) -> None:
    designs = list(_groups(table, "design"))
    steps = list(dict.fromkeys(table["step"]))
    figure.set_figheight(1.9 + 0.24 * len(steps) * len(designs))
    grid = figure.subplots(len(designs), 2, squeeze=False, sharex=True, sharey=True)
    pictures = [
        ("faults that reach the output (%)", 100 * table["reached"], "Blues", 100, "neither"),
        ("their median effect (log2 of ulps)", np.log2(positive(table["median_ulps"])), "YlOrRd", 24, "max"),
    ]
    for side, (meaning, values, colours, most, extend) in enumerate(pictures):
        for number, design, rows in designs:
            cells = np.full((len(steps), table["bit"].max() + 1), np.nan)
            places = np.array([steps.index(step) for step in table["step"][rows]])
            cells[places, table["bit"][rows]] = values[rows]
            axes = grid[number, side]
            image = axes.imshow(
                cells, cmap=colours, vmin=0, vmax=most, aspect="auto", interpolation="nearest"
            )
            for place, bit, role, value in zip(
                places, table["bit"][rows], table["role"][rows], values[rows], strict=True
            ):
                if role in ("sign", "exponent"):
                    ink = "white" if value > 0.6 * most else "black"
                    axes.text(bit, place, role[0], ha="center", va="center", fontsize=6.5, color=ink)
            axes.set_title(f"{design}: {meaning}")
            axes.set_yticks(range(len(steps)), steps)
            axes.set_facecolor("#dddddd")
            axes.grid(visible=False)
        axes.set_xlabel("bit, from the least (e: exponent, s: sign)")
        figure.colorbar(image, ax=grid[:, side], location="bottom", shrink=0.6, aspect=30, extend=extend)


def _worst(figure: Figure, table: Table) -> None:
    (axes,) = add_panels(figure, [""])
    bars = axes.barh(range(len(table["ratio"])), table["ratio"], 0.65, color=COLOURS[0])
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.axvline(1, color=GREY, linestyle="--", linewidth=1)
    axes.set(xlim=(0, 1.08), xlabel="error found, over its bound")
    axes.grid(visible=False, axis="y")
    rows_of_labels(
        figure, axes, [f"{design}, K = {k}" for design, k in zip(table["design"], table["k"], strict=True)]
    )


PICTURES: dict[str, Callable[[Figure, Table], None]] = {
    "error": _error,
    "stages": _stages,
    "chain": _chain,
    "growth": _growth,
    "sweep": _sweep,
    "multiword": _multiword,
    "refinement": _refinement,
    "features": _features,
    "faults": _faults,
    "worst": _worst,
}
