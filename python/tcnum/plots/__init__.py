"""Pictures of the studies, and of a check. They need matplotlib, which is imported at the first plot.

>>> table = tcnum.study("growth", gpu=["A100", "H100"], trials=10)  # doctest: +SKIP
>>> tcnum.plots.plot(table, x="k", measure="bias").savefig("bias.pdf")  # doctest: +SKIP
"""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

from tcnum._core import Error
from tcnum.plots._drawing import STYLE, add_legend
from tcnum.plots._heat_map import heat_map
from tcnum.plots._measures import choose_axes, draw_measure
from tcnum.plots._pictures import PICTURES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from tcnum._analysis.studies import Table

__all__ = ["heat_map", "plot"]


def plot(table: Table, x: str | None = None, measure: str | None = None, *, ax: Axes | None = None) -> Figure:
    """Draw the outcome of `tcnum.study`, and return the figure to be shown, changed or saved.

    With the table alone this is the study's own picture, which every study but "differ" has. With any other
    argument it is one measure against one parameter, with a line for each case of the other parameters.

    Bands and strokes show the spread of several trials. They span the quartiles if the table has them, or
    else the extremes, or else a standard deviation each way.

    Args:
        x: One of ``table.parameters``, such as "k" or "words". By default it is what the study varies.
        measure: Such as "componentwise". By default it is the study's main one.
        ax: Matplotlib's axes to draw in, in their own style. By default there is a new pyplot figure.
    """
    if table.study not in PICTURES:
        raise Error(
            f"the study {table.study!r} has no picture, so print it; these have: {', '.join(PICTURES)}"
        )
    if "trial" in table.parameters:
        raise Error('a picture shows statistics of the trials; leave out statistics="none"')
    chosen = None if x is None and measure is None and ax is None else choose_axes(table, x, measure)
    if chosen is not None and ax is not None:
        draw_measure(ax, table, *chosen)
        if ax.get_legend_handles_labels()[0]:
            ax.legend()
        return ax.figure.figure  # The axes may be those of a subfigure.
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("tcnum.plots needs matplotlib: pip install matplotlib") from error
    with plt.rc_context(STYLE):
        width, height = (9, 3.4) if chosen is None else (6, 4)
        figure = plt.figure(figsize=(width, height), dpi=110, layout="constrained")
        figure.suptitle(
            _wrapped(table.title, 11 * width), x=0.008, ha="left", fontweight="bold", fontsize=10.5
        )
        if chosen is None:
            PICTURES[table.study](figure, table)
        else:
            draw_measure(figure.subplots(), table, *chosen)
            add_legend(figure, figure.axes[0])
    return figure


def _wrapped(title: str, width: int) -> str:
    """What a long title says of the trials gets a line of its own."""
    parts = [title] if len(title) <= width else title.replace("; ", ";\n").splitlines()
    return "\n".join(textwrap.fill(part, width, break_on_hyphens=False) for part in parts)
