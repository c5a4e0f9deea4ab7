"""Spread a product's row blocks over Dask, and get the same bits as from one process.

Outputs are independent, so any cut along M or N is safe. A cut along K is not: it is another schedule.
Stochastic rounding is keyed by position within a call, so it does not survive a cut either.

    python dask_rows.py [SCHEDULER_ADDRESS]
"""

import sys
from typing import Any

import dask
import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import tcnum


def spread_matmul(
    a: NDArray[Any], b: NDArray[Any], unit: tcnum.Unit, schedule: tcnum.Schedule, rows: int, scheduler: Any
) -> NDArray[Any]:
    shared_b = dask.delayed(b)
    # The unit and the schedule travel to the workers by pickle. Dask fills the cores, so a task takes one.
    blocks = [
        dask.delayed(tcnum.matmul)(a[first : first + rows], shared_b, unit=unit, schedule=schedule, threads=1)
        for first in range(0, len(a), rows)
    ]
    return np.concatenate(dask.compute(*blocks, scheduler=scheduler))


def main() -> None:
    random = np.random.default_rng(0)
    a = random.standard_normal((1000, 768)).astype(ml_dtypes.bfloat16)
    b = random.standard_normal((768, 512)).astype(ml_dtypes.bfloat16)
    unit = tcnum.find_instruction("A100", "bf16")
    schedule = tcnum.Schedule(split_k_size=256)

    scheduler: Any = "processes"
    if len(sys.argv) > 1:
        from distributed import Client

        scheduler = Client(sys.argv[1])
    spread = spread_matmul(a, b, unit, schedule, rows=128, scheduler=scheduler)

    alone = tcnum.matmul(a, b, unit=unit, schedule=schedule)
    differing = np.count_nonzero(spread.view(np.uint32) != alone.view(np.uint32))
    print(f"{differing} of {alone.size} outputs differ from those of one process")
    sys.exit(1 if differing else 0)


if __name__ == "__main__":
    main()
