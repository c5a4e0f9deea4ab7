"""The picture of a check."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tcnum._core import Error

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tcnum._analysis.checking import CheckResult


def heat_map(result: CheckResult) -> Figure:
    """Where a result's errors are larger than a right kernel's. Batches lie below each other."""
    from matplotlib import colors, figure

    if not result.heat_map:
        raise Error(
            f"the check has no heat map, since it weighed no errors; its verdict is {result.verdict!r}"
        )
    batches, rows, columns = result.to_dict()["shape"]
    ratios = np.maximum(result.heat_map, 1)
    made = figure.Figure(layout="constrained")
    axes = made.subplots()
    scale = colors.LogNorm(1, max(ratios.max(), 10))
    image = axes.imshow(ratios, "magma", scale, aspect="auto", extent=(0, columns, batches * rows, 0))
    axes.set(xlabel="column", ylabel="row", title=result.cause.text if result.cause else result.verdict)
    made.colorbar(image, label="RMS error, over a right kernel's")
    return made
