"""Ask this GPU's cuBLAS for its kernels on many calls of GEMM, and probe each kind that it names."""

from __future__ import annotations

import bz2
import collections
import functools
import itertools
import multiprocessing
import pickle
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tools.profiling.gemm.calls import DTYPES, LAYOUTS, MOST_ELEMENTS, Gemm, with_factors
from tools.profiling.heuristic import Heuristic, Kernel

LARGEST_SIDE, MOST_BATCHES = 1 << 17, 1 << 10
DRAW_SIZE = 20_000
DRAWS, BATCHED_DRAWS = 140, 45
PROBES_OF_A_KIND = 10
GEMV_ALGORITHMS = (11, 13, 14)


class Draw(NamedTuple):
    """Random calls of one routine in one layout."""

    in_format: str
    layout: str
    is_batched: bool
    seed: int

    def sizes(self) -> NDArray[np.int64]:
        """Rows of m, n, k and batches."""
        random = np.random.default_rng([self.seed, self.is_batched, LAYOUTS.index(self.layout)])

        def on_log_scale(least: int, most: int) -> Any:
            return np.rint(least * (most / least) ** random.random((DRAW_SIZE, 3))).astype(np.int64)

        def rounded(sizes: Any, grains: tuple[int, ...]) -> Any:
            grain = random.choice(grains, (DRAW_SIZE, 3))
            return np.where(2 * sizes > grain, (sizes + grain // 2) // grain * grain, sizes)

        def where(share: float, sizes: Any, others: Any) -> Any:
            return np.where(random.random((DRAW_SIZE, 1)) < share, sizes, others)

        # People choose round sizes, and often equal ones. A network's layer has two round sides.
        chosen = rounded(on_log_scale(16, 16384), (1, 8, 10, 16, 32, 64, 100, 128, 256, 512, 1000, 1024))
        chosen = where(0.1, chosen[:, [0, 0, 0]], where(0.4, chosen[:, [0, 0, 1]], chosen))
        layers = rounded(on_log_scale(256, 32768), (64, 128, 256, 512, 1024))
        layers[:, 0] = on_log_scale(1, 16384)[:, 0]
        sizes = where(0.15, random.permuted(where(0.4, layers, chosen), axis=1), on_log_scale(16, 8192))
        sizes = where(0.15, where(0.5, on_log_scale(1, 8192), on_log_scale(1, LARGEST_SIDE)), sizes)
        batches = where(0.7, on_log_scale(2, 64), on_log_scale(2, MOST_BATCHES))[:, :1]
        return np.hstack([sizes, batches if self.is_batched else np.ones_like(batches)])


class Answers(NamedTuple):
    """The kernels of a draw, and for each of its calls the place of its own."""

    kernels: list[Kernel | None]
    places: NDArray[np.uint16]


class Survey(NamedTuple):
    """Of one routine. `probes` has, for each kind of kernel, calls with the corners that they gave."""

    answers: dict[Draw, Answers]
    probes: dict[Any, list[tuple[Gemm, Kernel, Any]]]


def kind_of(call: Gemm, kernel: Kernel) -> Any:
    """Kernels of one kind are taken to sum alike, but for their number of splits. Probes test that."""
    if kernel.algorithm in GEMV_ALGORITHMS:
        # These are different kernels in each layout, and for a lone row or column.
        sides = zip(call.layout, call[:2], strict=True)
        return "".join("1" if size == 1 else way for way, size in sides), kernel._replace(
            splits=min(kernel.splits, 2)
        )
    return "", kernel._replace(tile=0, splits=min(kernel.splits, 2))


_heuristic = functools.cache(Heuristic)


def _ask(draw: Draw) -> Answers:
    kernels: dict[Kernel | None, int] = {}
    places = []
    for *sizes, batches in draw.sizes().tolist():
        kernel = _heuristic().ask_for(sizes, draw.in_format, draw.layout, batches=batches)
        places.append(kernels.setdefault(kernel, len(kernels)))
    return Answers(list(kernels), np.array(places, np.uint16))


def _examples(answers: dict[Draw, Answers]) -> Iterator[tuple[Gemm, Kernel]]:
    """The first call of each kernel in each draw that is small enough to run."""
    for draw, (kernels, places) in answers.items():
        sizes = draw.sizes()
        for kernel, first in zip(kernels, np.unique(places, return_index=True)[1], strict=True):
            m, n, k, batches = sizes[first].tolist()
            call = Gemm(m, n, k, draw.in_format, draw.layout, batches)
            if kernel is not None and call.elements() <= MOST_ELEMENTS:
                yield call, kernel


def _probe(answers: dict[Draw, Answers]) -> Survey:
    """Each call is probed as it is, and then with an alpha and a beta."""
    examples = collections.defaultdict(list)
    for call, kernel in _examples(answers):
        examples[kind_of(call, kernel)].append((call, kernel))
    draw = random.Random(0)
    probes = {
        kind: [
            (each, kernel, each.probe())
            for call, kernel in draw.sample(calls, min(len(calls), PROBES_OF_A_KIND))
            for each in (call, with_factors(call, draw))
        ]
        for kind, calls in examples.items()
    }
    return Survey(answers, probes)


def _probe_and_save(path: Path, answers: dict[Draw, Answers]) -> None:
    path.write_bytes(bz2.compress(pickle.dumps(_probe(answers))))


def load_survey(folder: Path, in_format: str) -> Survey:
    survey: Survey = pickle.loads(bz2.decompress((folder / f"{in_format}.bz2").read_bytes()))
    return survey


def survey_card(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    seeds = [*((False, seed) for seed in range(DRAWS)), *((True, seed) for seed in range(BATCHED_DRAWS))]
    context = multiprocessing.get_context("fork")
    with context.Pool() as asking, context.Pool(1) as probing:
        saved = []
        for in_format in DTYPES:
            draws = [Draw(in_format, layout, *seed) for layout, seed in itertools.product(LAYOUTS, seeds)]
            answers = dict(zip(draws, asking.map(_ask, draws, 1), strict=True))
            saved.append(probing.apply_async(_probe_and_save, (folder / f"{in_format}.bz2", answers)))
        for each in saved:
            each.get()
