"""Teach a profile the products that cuDNN hands to this GPU's cuBLASLt, in place of any that it has."""

from __future__ import annotations

import argparse
import collections
import functools
import json
import lzma
import pickle
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tcnum import _core
from tcnum.torch._cudnn.pointwise import described
from tools.profiling.calls import Call
from tools.profiling.fitting import Choice, choose_order
from tools.profiling.heuristic import NVJET, Kernel
from tools.profiling.pointwise.survey import (
    MOST_CHANNELS,
    MOST_IMAGES,
    MOST_PLACES,
    Draw,
    Survey,
    survey_card,
)
from tools.profiling.survey import kind_of
from tools.profiling.trees import features, tree_words

LEAST_GAIN = 1.9
FEWEST_SAMPLES, LEAST_SHARE = 40, 0.99
"""Of a leaf whose order is no guess: the calls that reach it, and the share of them that have its order."""
_MARK = "--cudnn-workspace"
_UNSURE = "cuBLASLt's kernel is uncertain"


def _tree(sizes: Any, texts: list[str]) -> Iterator[tuple[str, bool]]:
    """In prefix order, each test and each leaf's order, and whether it is a leaf."""
    names, numbers = np.unique(texts, return_inverse=True)
    columns, waiting = dict(features(sizes)), [np.arange(len(sizes))]
    for word in tree_words(sizes, numbers, LEAST_GAIN):
        calls = waiting.pop()
        if not word.isdigit():
            feature, bound = word.split("<")
            holds = columns[feature][calls] < int(bound)
            waiting += [calls[~holds], calls[holds]]
            yield word, False
            continue
        text = str(names[int(word)])
        is_sure = len(calls) >= FEWEST_SAMPLES and np.mean(numbers[calls] == int(word)) >= LEAST_SHARE
        yield text if is_sure or "#" in text else f"{text} # {_UNSURE}".strip(), True


class Trees:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.choices = {kind: choose_order(probes) for kind, probes in survey.probes.items()}
        self.text_of = functools.cache(self._text_of)

    def _text_of(self, draw: Draw, kernel: Kernel, is_k_whole: bool) -> str:
        call = Call(0, 0, 0, draw.in_format, draw.layout)
        text = self.choices.get(kind_of(call, kernel), Choice()).order(call, kernel)
        if draw.out_format != draw.in_format and kernel.splits > 1 and kernel.algorithm != NVJET:
            return "# no probe shows how this kernel splits K for a result in f32"
        # One name for orders that are one chain at this K, so that the trees need not tell them apart.
        return (
            re.sub(r" ?--residue-first \d+$", "", text)
            if is_k_whole and "--lanes" not in text and kernel.splits < 2
            else text
        )

    def samples(self) -> dict[Draw, tuple[list[Any], list[str]]]:
        """For each kind of call, the sizes and the orders."""
        found: dict[Draw, tuple[list[Any], list[str]]] = collections.defaultdict(lambda: ([], []))
        for draw, kernels in self.survey.answers.items():
            kind = draw._replace(seed=0)
            sizes, texts = found[kind]
            for (m, n, k, images), kernel in zip(draw.sizes(), kernels.tolist(), strict=True):
                if kernel[0] >= 0:
                    sizes.append((m, n, k, images + draw.has_batches))
                    texts.append(self.text_of(kind, Kernel(*kernel), k % 16 == 0))
        return found

    def lines(self, orders: list[str]) -> Iterator[str]:
        """Orders that are not yet in the list are added to it."""
        for draw, (sizes, texts) in self.samples().items():
            tree = []
            for word, is_leaf in _tree(np.array(sizes), texts):
                if is_leaf and word not in orders:
                    orders.append(word)
                tree.append(str(orders.index(word)) if is_leaf else word)
            places = "k" if draw.layout == ("NT" if draw.has_batches else "TN") else "mn"[draw.has_batches]
            limits = dict.fromkeys("mnk", MOST_CHANNELS) | {places: MOST_PLACES, "b": MOST_IMAGES + 1}
            words = [*(f"{size}<{most + 1}" for size, most in limits.items()), *tree, *["-"] * len(limits)]
            call = described((0, 0, 0, draw.has_batches), draw.in_format, draw.layout, draw.workspace)
            kind = _core.Profile("").name_of(call).partition(":")[0]
            for line in textwrap.wrap(" ".join(words), 4000, break_on_hyphens=False):
                yield f"{kind}: {line}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile", type=Path, help="a JSON file that has the other routines")
    parser.add_argument(
        "survey", type=Path, help="a file for the card's answers; if it exists, they are used"
    )
    arguments = parser.parse_args()
    if not arguments.survey.exists():
        arguments.survey.write_bytes(lzma.compress(pickle.dumps(survey_card())))
    trees = Trees(pickle.loads(lzma.decompress(arguments.survey.read_bytes())))
    confirmed = sum(not choice.note for choice in trees.choices.values())
    print(f"probes confirm {confirmed} of {len(trees.choices)} kinds of kernel")
    document = json.loads(arguments.profile.read_text())
    others = [line for line in document["routines"] if _MARK not in line]
    document["routines"] = [*others, *trees.lines(document["orders"])]
    arguments.profile.write_text(json.dumps(document, indent=1) + "\n")
    _core.Profile.read(arguments.profile)


if __name__ == "__main__":
    main()
