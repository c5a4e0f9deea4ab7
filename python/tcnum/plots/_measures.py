"""Any measure of a table against any of its parameters."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tcnum._core import Error
from tcnum.plots._drawing import (
    GREY,
    Columns,
    doubling_x,
    draw_curve,
    draw_points,
    log_y,
    look_of,
    signed_log_y,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tcnum._analysis.studies import Table

# Each study's main measure, and the parameters to draw it against: the first that varies, or else the last.
_USUAL_AXES = {
    "error": ("normwise", ["design"]),
    "stages": ("multiplication", ["design"]),
    "chain": ("error", ["length"]),
    "growth": ("normwise", ["k", "design"]),
    "sweep": ("normwise", ["value"]),
    "multiword": ("normwise", ["k", "scheme"]),
    "refinement": ("forward_error", ["step_limit", "condition", "design"]),
    "faults": ("reached", ["bit"]),
    "worst": ("ratio", ["k", "design"]),
}
_LABELS = {
    "k": "K",
    "condition": "condition number",
    "step_limit": "corrections",
    "normwise": "normwise error",
    "componentwise": "largest componentwise error",
    "iterations": "GMRES iterations",
}
_COUNTS = ("steps", "iterations")
_LINEAR = (*_COUNTS, "converged", "overflowed", "reached", "non_finite", "ratio")
# These follow from other parameters, so they never tell two lines apart.
_REMARKS = ("role", "c")
# Such a value means nothing by itself in a legend.
_NAMED = ("scaling", "storage", "looking", "drawn")


@dataclass(frozen=True)
class Cases:
    """A table with a row for each case, as all are but that of the study "error"."""

    columns: Columns
    parameters: list[str]

    @staticmethod
    def of(table: Table) -> Cases:
        if table.study == "worst":
            return Cases(table.columns, ["design", "k"])
        if table.study != "error":
            return Cases(table.columns, table.parameters)
        endings = ["", *(f".{statistic}" for statistic in table.statistics[1:])]
        designs = list(table.columns)[1 :: len(endings)]
        columns = {
            measure + ending: np.array([table[design + ending][row] for design in designs])
            for row, measure in enumerate(table["measure"])
            for ending in endings
        }
        return Cases({"design": np.array(designs), **columns}, ["design"])

    def varies(self, name: str) -> bool:
        return name in self.columns and len(set(self.columns[name])) > 1

    def rows(self, chosen: NDArray[np.bool_]) -> Cases:
        return replace(self, columns={name: values[chosen] for name, values in self.columns.items()})

    def where_converged(self) -> Cases:
        """With no counts for a refinement that failed in any trial, and no iterations without GMRES."""
        converged = self.columns["outcome"] == "converged"
        shown = {"steps": converged, "iterations": converged & (self.columns["solver"] == "gmres")}
        counts = {
            name: np.where(shown[measure], values, np.nan)
            for name, values in self.columns.items()
            if (measure := name.partition(".")[0]) in shown
        }
        return replace(self, columns={**self.columns, **counts})

    def series(self, x: str) -> dict[str, NDArray[np.intp]]:
        """Each line's label, and its rows."""

        def count_distinct(names: list[str]) -> int:
            return len(set(zip(*(self.columns[name] for name in [x, *names]), strict=True)))

        names: list[str] = []
        for name in self.parameters:
            if name == x or name in _REMARKS or not self.varies(name):
                continue
            # No line joins two designs or schemes, but a number that only follows x starts no new one.
            is_kind = _is_text(self.columns[name]) and not _is_text(self.columns[x])
            if is_kind or count_distinct([*names, name]) > count_distinct(names):
                names.append(name)
        if not names and x != "design":
            names = ["scheme" if "scheme" in self.parameters and x != "scheme" else "design"]
        labels = np.array(
            [
                ", ".join(_describe(name, self.columns[name][row]) for name in names)
                for row in range(len(self.columns[x]))
            ]
        )
        return {str(label): np.flatnonzero(labels == label) for label in dict.fromkeys(labels)}


def _is_text(values: Any) -> bool:
    return bool(values.dtype.kind == "U")


def _describe(name: str, value: Any) -> str:
    if not isinstance(value, str):
        return f"{name} = {value:g}"
    return f"{name} {value}" if name in _NAMED else value


def is_dynamic(table: Table) -> NDArray[np.bool_]:
    """The rows of the study "multiword" whose words the operands may decide."""
    return np.char.startswith(table["scheme"], "cublas-fp64")


def sweeps_words(table: Table) -> bool:
    """Whether one scheme is there with several numbers of words."""
    if table.study != "multiword" or "words" not in table.parameters:
        return False
    chosen = ~is_dynamic(table)
    kinds = list(zip(table["design"][chosen], table["scheme"][chosen], strict=True))
    return len(set(zip(kinds, table["words"][chosen], strict=True))) > len(set(kinds))


def choose_axes(table: Table, x: str | None, measure: str | None) -> tuple[str, str]:
    """Checks those that are given, and fills in the others."""
    if table.study not in _USUAL_AXES:
        raise Error(f"the study {table.study!r} has no measures to choose among; give the table alone")
    cases = Cases.of(table)
    usual_measure, usual = _USUAL_AXES[table.study]
    if x is None:
        x = "words" if sweeps_words(table) else next(filter(cases.varies, usual), usual[-1])
    elif table.study == "sweep" and x == table["parameter"][0]:
        x = "value"
    if x not in cases.parameters:
        raise Error(f"x is {x!r}; the table's parameters are {', '.join(cases.parameters)}")
    measures = [
        name
        for name, values in cases.columns.items()
        if name not in cases.parameters and not _is_text(values)
    ]
    if measure is not None and measure not in measures:
        plain = (name for name in measures if name.rpartition(".")[2] not in table.statistics)
        raise Error(f"measure is {measure!r}; the table's measures are {', '.join(plain)}")
    return x, measure or usual_measure


def draw_measure(axes: Axes, table: Table, x: str, measure: str) -> None:
    cases = Cases.of(table)
    if table.study == "refinement" and x != "step_limit":
        cases = cases.where_converged()
    if table.study == "multiword" and x in ("words", "products"):
        cases = _draw_plain_arithmetic(axes, cases, measure)
    along = cases.columns[x]
    # A length of 0 turns its feature off, so it has no place among the others.
    if _is_text(along) or (x == "value" and along.min() == 0 and along.max() >= 128):
        _draw_at_names(axes, cases, x, measure)
    else:
        for number, (label, rows) in enumerate(cases.series(x).items()):
            rising = rows[np.argsort(along[rows], kind="stable")]
            draw_curve(axes, cases.columns, measure, rising, along, label=label, **look_of(number))
        _scale_x(axes, x, along)
    _scale_y(axes, measure, cases.columns[measure])
    x_label = table["parameter"][0] if x == "value" else _LABELS.get(x, x)
    y_label = measure if measure == "condition" else _LABELS.get(measure, measure.replace("_", " "))
    axes.set(xlabel=x_label, ylabel=y_label)


def _draw_plain_arithmetic(axes: Axes, cases: Cases, measure: str) -> Cases:
    """Draws the multiply-adds as levels. Returns the schemes, whose names lose their numbers of words."""
    is_plain = cases.columns["scheme"] == "none"
    for row in np.flatnonzero(is_plain):
        label = cases.columns["design"][row] + (
            f", k = {cases.columns['k'][row]}" if cases.varies("k") else ""
        )
        axes.axhline(cases.columns[measure][row], color=GREY, linestyle="--", linewidth=1, label=label)
    schemes = cases.rows(~is_plain)
    names = [
        re.sub(r":\d+(?=:|$)" if place == "published" else r"x\d+$", "", name)
        for name, place in zip(schemes.columns["scheme"], schemes.columns["accumulate"], strict=True)
    ]
    return replace(schemes, columns={**schemes.columns, "scheme": np.array(names)})


def _draw_at_names(axes: Axes, cases: Cases, x: str, measure: str) -> None:
    names = list(dict.fromkeys(cases.columns[x]))
    series = cases.series(x)
    for number, (label, rows) in enumerate(series.items()):
        shift = 0.6 * ((number + 0.5) / len(series) - 0.5)
        places = [names.index(name) + shift for name in cases.columns[x][rows]]
        draw_points(
            axes, cases.columns, measure, rows, places, sideways=False, label=label, **look_of(number)
        )
    slant = {"rotation": 30, "ha": "right"} if sum(len(str(name)) for name in names) > 40 else {}
    axes.set_xticks(range(len(names)), [str(name) for name in names], **slant)
    axes.set_xlim(-0.5, len(names) - 0.5)


def _scale_x(axes: Axes, x: str, values: Any) -> None:
    if x == "condition":
        axes.set_xscale("log")
    elif x in ("k", "value") and 0 < 16 * values.min() <= values.max():
        doubling_x(axes, values)
    else:
        axes.locator_params(axis="x", integer=True)


def _scale_y(axes: Axes, measure: str, values: Any) -> None:
    name = measure.partition(".")[0]
    if name in _COUNTS:
        axes.set_ylim(bottom=0)
        axes.locator_params(axis="y", integer=True)
    elif name.endswith("bias"):
        signed_log_y(axes, values)
    elif name not in _LINEAR:
        log_y(axes, values)
