"""All that needs the card: the heuristic's answers, and probes of each kind of kernel that it names."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import multiprocessing
import os
import random
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tcnum.torch._record.probing import probe
from tcnum.torch._record.recorder import find_card
from tools.profiling.calls import DTYPES, RECORDED, Call, layers_of, random_layer, random_tokens
from tools.profiling.heuristic import NVJET, Heuristic, Kernel

MOST_TOKENS = 16384
LARGEST_SIDE = 1 << 19
SAMPLE_SIZES = {"bf16": 600_000, "f16": 600_000, "tf32": 1_800_000, "f32": 450_000, "e4m3": 240_000}
SEEDS = (0, 3)
# Past some 200,000, PyTorch runs calls with a bias on other kernels than the heuristic names.
MOST_K_WITH_BIAS = 131072
LAYOUTS = ("NN", "NT", "TN")

Runs = list[tuple[int, Kernel | None]]


@dataclass
class Survey:
    """
    Attributes:
        layers: For a call with 0 in place of its tokens, the first count of each run that has one kernel.
        samples: For each format, random calls as rows of m, n, k, layout, bias, fast and the kernel's fields.
        probes: For each kind of kernel, calls with the corners that they gave for each of SEEDS.
    """

    provenance: tuple[Any, ...]
    layers: dict[Call, Runs]
    samples: dict[str, Any]
    probes: dict[Any, list[tuple[Call, Kernel, list[Any]]]]


def kind_of(call: Call, kernel: Kernel) -> Any:
    """Kernels of one kind are taken to sum alike, but for their number of splits. Probes test that."""
    if kernel.algorithm == NVJET:
        kernel = kernel._replace(tile=0, custom=0)
    # These kernels on CUDA cores are different ones in each layout.
    layout = call.layout if kernel.algorithm in (11, 13, 14) else ""
    return call.in_format, layout, call.bias, call.fast, kernel._replace(splits=min(kernel.splits, 2))


def is_surveyed(call: Call) -> bool:
    return not call.bias or call.k <= MOST_K_WITH_BIAS


def with_tokens(call: Call, tokens: int) -> Call:
    return call._replace(m=tokens) if call.m == 0 else call._replace(k=tokens)


def sampled_call(in_format: str, row: list[int]) -> tuple[Call, Kernel]:
    m, n, k, layout, bias, fast = row[:6]
    return Call(m, n, k, in_format, LAYOUTS[layout], bool(bias), bool(fast)), Kernel(*row[6:])


_heuristic = functools.cache(Heuristic)


def ask_layer(call: Call) -> Runs:
    # FP8 takes only a K of whole sixteens.
    step = 16 if call.k == 0 and call.in_format == "e4m3" else 1
    answers = [
        (tokens, _heuristic().ask(with_tokens(call, tokens))) for tokens in range(step, MOST_TOKENS + 1, step)
    ]
    return [next(run) for _, run in itertools.groupby(answers, lambda answer: answer[1])]


def _ask_sample(job: tuple[str, int]) -> Any:
    """Negative seeds draw the forward products of transposed layers that have a bias."""
    in_format, seed = job
    draw = random.Random(f"{in_format} {seed}")
    rows: list[tuple[int, ...]] = []
    while len(rows) < 10_000:
        layer, tokens = random_layer(draw), random_tokens(draw, MOST_TOKENS)
        if seed < 0 and not layer.bias:
            continue
        calls = list(layer._replace(is_transposed=seed < 0).calls(tokens, in_format))
        for call in calls[:1] if seed < 0 else calls:
            if is_surveyed(call) and (kernel := _heuristic().ask(call)):
                rows.append((*call[:3], LAYOUTS.index(call.layout), call.bias, call.fast, *kernel))
    return np.array(rows, np.int32)


def _sample_jobs(in_format: str) -> list[tuple[str, int]]:
    first = 0 if in_format == "e4m3" else -6
    return [(in_format, seed) for seed in range(first, SAMPLE_SIZES[in_format] // 10_000)]


def _elements(call: Call) -> int:
    return call.m * call.k + call.k * call.n + call.m * call.n


def _choose_examples(survey: Survey) -> dict[Any, list[tuple[Call, Kernel]]]:
    """For each kind, the calls with the shortest and longest K of each residue, and a few others."""
    found: dict[Any, list[tuple[Call, Kernel]]] = collections.defaultdict(list)
    for call, runs in survey.layers.items():
        for (first, kernel), (end, _) in itertools.pairwise([*runs, (MOST_TOKENS + 1, None)]):
            if kernel is not None:
                ends = {first, end - 1 if call.in_format != "e4m3" else first}
                found[kind_of(call, kernel)] += [(with_tokens(call, tokens), kernel) for tokens in ends]
    for in_format, rows in survey.samples.items():
        for row in rows[:260_000].tolist():
            found[kind_of(*sampled_call(in_format, row))].append(sampled_call(in_format, row))
    draw = random.Random(0)
    examples = {}
    for kind, calls in found.items():
        draw.shuffle(calls)
        cheap = [each for each in calls if _elements(each[0]) < 4e8]
        cheap = cheap or sorted(calls, key=lambda each: _elements(each[0]))[:2]
        by_residue = collections.defaultdict(list)
        for call, kernel in cheap:
            by_residue[call.k % 4 == 0, call.k % 16 == 0, call.k % 64 == 0].append((call, kernel))
        chosen = set(cheap[: min(3 + len(calls) // 1000, 40)])
        for group in by_residue.values():
            chosen |= {min(group, key=lambda each: each[0].k), max(group, key=lambda each: each[0].k)}
        examples[kind] = sorted(chosen, key=lambda each: -each[0].k)
    return examples


def probe_kind(examples: list[tuple[Call, Kernel]]) -> list[tuple[Call, Kernel, list[Any]]]:
    done = []
    for call, kernel in examples:
        # The largest calls may not fit beside the other workers' ones.
        with contextlib.suppress(torch.OutOfMemoryError):
            probes = [probe(call.run, *call.empty_operands(), seed) for seed in SEEDS]
            done.append((call, kernel, [x.d.float().numpy() if x.others == [] else None for x in probes]))
    torch.cuda.empty_cache()
    return done


def survey_card() -> Survey:
    calls = sorted(
        {call for layer in layers_of(RECORDED) for format in DTYPES for call in layer.calls(0, format)}
    )
    with multiprocessing.get_context("spawn").Pool(min(16, os.cpu_count() or 1)) as pool:
        samples = {
            format: np.concatenate(pool.map(_ask_sample, _sample_jobs(format), 1)) for format in SAMPLE_SIZES
        }
        survey = Survey(
            find_card()[:4], dict(zip(calls, pool.map(ask_layer, calls, 1), strict=True)), samples, {}
        )
    examples = _choose_examples(survey)
    with multiprocessing.get_context("spawn").Pool(4) as pool:
        survey.probes = dict(zip(examples, pool.map(probe_kind, examples.values(), 1), strict=True))
    return survey
