"""Ask this GPU's cuBLAS for its kernels, and probe each kind that it names."""

from __future__ import annotations

import argparse
import collections
import functools
import itertools
import multiprocessing
import pickle
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from tcnum.torch._record.recorder import find_card
from tools.profiling.calls import (
    DTYPES,
    RECORDED,
    Call,
    layers_of,
    narrowing_layer,
    odd_layer,
    random_layer,
    random_tokens,
    small_layer,
)
from tools.profiling.gemm.survey import GEMV_ALGORITHMS, Answers
from tools.profiling.gemm.survey import Draw as GemmDraw
from tools.profiling.heuristic import NVJET, Heuristic, Kernel
from tools.profiling.supplement.calls import (
    FORMATS,
    LAYOUTS,
    MOST_ELEMENTS,
    AnyCall,
    Batched,
    card_corner,
    elements_of,
    random_sizes,
)
from tools.profiling.survey import LARGEST_SIDE, MOST_TOKENS, Runs, ask_layer, is_surveyed, with_tokens

_DOT = 14
PROBES_OF_A_KIND = 24
_USUAL, _LONG = (MOST_TOKENS, 1), (LARGEST_SIDE, MOST_TOKENS)
# For each seed, how layers are drawn, and the most and the fewest tokens that they get.
_LAYERS = [
    *[(random_layer, _USUAL), (small_layer, _USUAL), (odd_layer, _USUAL), (odd_layer, (16, 1))] * 32,
    *[(random_layer, _LONG), (small_layer, _LONG), (odd_layer, _LONG), (narrowing_layer, (1024, 1))] * 12,
]


class Draw(NamedTuple):
    """Random calls in one format. Those of layers have several layouts, and the seed picks their kind."""

    family: Literal["layers", "batches", "gemm"]
    in_format: str
    layout: str
    seed: int

    def table(self) -> Any:
        """Rows of m, n, k, batches, the layout's place, bias and fast."""
        if self.family == "layers":
            return _layer_table(self.in_format == "e4m3", self.seed)
        is_batched = self.family == "batches"
        sizes = _batch_sizes(self.seed) if is_batched else GemmDraw("", self.layout, False, self.seed).sizes()
        return np.hstack([sizes, np.tile([LAYOUTS.index(self.layout), 0, 0], (len(sizes), 1))])

    def call(self, row: list[int]) -> AnyCall:
        m, n, k, batches, layout, bias, fast = row
        if self.family == "layers":
            return Call(m, n, k, self.in_format, LAYOUTS[layout], bool(bias), bool(fast))
        return Batched(m, n, k, batches, self.in_format, self.layout)


@functools.cache
def _batch_sizes(seed: int) -> Any:
    draw = random.Random(f"batched {seed}")
    return np.array([random_sizes(draw) for _ in range(10_000)])


@functools.cache
def _layer_table(is_fp8: bool, seed: int) -> Any:
    draw = random.Random(f"layers {seed}")
    calls: list[Call] = []
    draw_layer, bounds = _LAYERS[seed]
    for _ in range(5000):
        layer, tokens = draw_layer(draw), random_tokens(draw, *bounds)
        calls += layer.calls(tokens, "e4m3" if is_fp8 else "f32")
        if layer.bias and not is_fp8:
            calls.append(next(layer._replace(is_transposed=True).calls(tokens, "f32")))
    return np.array([(*x[:3], 1, LAYOUTS.index(x.layout), x.bias, x.fast) for x in calls if is_surveyed(x)])


class Probe(NamedTuple):
    call: AnyCall
    kernel: Kernel
    seed: int
    corner: bytes | None


class Survey(NamedTuple):
    """`layers` has the runs of the recorded layers, each ended by None."""

    provenance: tuple[Any, ...]
    layers: dict[Call, Runs]
    answers: dict[Draw, Answers]
    probes: list[Probe]


def kind_of(call: AnyCall, kernel: Kernel) -> Any:
    """Kernels of one kind are taken to sum alike, but for their number of splits. Probes test that."""
    kernel = kernel._replace(splits=min(kernel.splits, 2))
    if kernel.algorithm in GEMV_ALGORITHMS:
        # These are different kernels where the matrix runs along k, and where it does not.
        along_k = call.layout[0] == "N" if call.n == 1 else call.layout[1] == "T"
        if kernel.algorithm == _DOT and call.m == call.n == 1:
            kernel = kernel._replace(tile=1)  # A lone sum is made otherwise.
    else:
        kernel, along_k = kernel._replace(tile=0, custom=kernel.custom * (kernel.algorithm != NVJET)), False
    return call.in_format, isinstance(call, Call) and call[-2:] != (False, False), along_k, kernel


_heuristic = functools.cache(Heuristic)


def _ask(draw: Draw) -> Answers:
    kernels: dict[Kernel | None, int] = {}
    places = []
    for call in map(draw.call, draw.table().tolist()):
        if isinstance(call, Call):
            kernel = _heuristic().ask(call)
        elif call.batches == 1:
            kernel = _heuristic().ask_for(call[:3], call.in_format, call.layout)
        else:
            kernel = _heuristic().ask_batched(call[:4], call.in_format, call.layout)
        places.append(kernels.setdefault(kernel, len(kernels)))
    return Answers(list(kernels), np.array(places, np.uint16))


def _draws() -> Iterator[Draw]:
    for in_format in DTYPES:
        yield from (Draw("layers", in_format, "", seed) for seed in range(len(_LAYERS)))
    for in_format, layout in itertools.product(FORMATS, LAYOUTS):
        yield from (Draw("batches", in_format, layout, seed) for seed in range(30))
        if in_format == "f32" or layout == "TT":
            yield from (Draw("gemm", in_format, layout, seed) for seed in range(10))


def _examples(survey: Survey) -> Iterator[tuple[AnyCall, Kernel]]:
    """The first call of each kernel in each draw, and of each run of a layer."""
    for draw, (kernels, places) in survey.answers.items():
        firsts = draw.table()[np.unique(places, return_index=True)[1]].tolist()
        yield from ((draw.call(row), kernel) for row, kernel in zip(firsts, kernels, strict=True) if kernel)
    for call, runs in survey.layers.items():
        yield from ((with_tokens(call, first), kernel) for first, kernel in runs if kernel)


def _probe_kind(examples: list[tuple[AnyCall, Kernel]]) -> list[Probe]:
    probes: list[Probe] = []
    for number, (call, kernel) in enumerate(examples):
        trials = [(call, seed) for seed in ((0, 2, 3, 4) if min(call[:2]) < 3 else (0, 3))]
        if isinstance(call, Batched):
            # With these seeds, the first output has a whole sum and a C.
            trials += [(call.cancelling(beta, 4 * number + 3), 4 * number + 3) for beta in (1, 0.7)]
        probes += (Probe(each, kernel, seed, card_corner(each, seed)) for each, seed in trials)
    torch.cuda.empty_cache()  # The other workers need the memory.
    return probes


def _examples_by_kind(survey: Survey) -> list[list[tuple[AnyCall, Kernel]]]:
    examples = collections.defaultdict(list)
    for call, kernel in _examples(survey):
        if elements_of(call) <= MOST_ELEMENTS:
            examples[kind_of(call, kernel), type(call)].append((call, kernel))
    draw = random.Random(0)
    return [draw.sample(calls, min(len(calls), PROBES_OF_A_KIND)) for calls in examples.values()]


def survey_card() -> Survey:
    draws = list(_draws())
    calls = sorted(
        {call for layer in layers_of(RECORDED) for each in DTYPES for call in layer.calls(0, each)}
    )
    with multiprocessing.get_context("fork").Pool() as pool:
        layers = {
            call: [*runs, (MOST_TOKENS + 1, None)]
            for call, runs in zip(calls, pool.map(ask_layer, calls, 1), strict=True)
        }
        answers = dict(zip(draws, pool.map(_ask, draws, 1), strict=True))
        survey = Survey(pool.apply(find_card)[:4], layers, answers, [])
        for probes in pool.imap(_probe_kind, _examples_by_kind(survey)):
            survey.probes.extend(probes)
    return survey


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("survey", type=Path, help="the file to write")
    path = parser.parse_args().survey
    path.write_bytes(pickle.dumps(tuple(survey_card())))


if __name__ == "__main__":
    # Under its own name, so that other programs find the classes of the file.
    from tools.profiling.supplement import survey

    survey.main()
