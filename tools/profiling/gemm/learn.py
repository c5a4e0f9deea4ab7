"""Teach a profile the GEMM routines of this GPU's cuBLAS, in place of any that it has."""

from __future__ import annotations

import argparse
import functools
import itertools
import json
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tcnum import _core
from tools.profiling.gemm.calls import DTYPES, LAYOUTS, Gemm
from tools.profiling.gemm.orders import Choice, choose_order, described
from tools.profiling.gemm.survey import LARGEST_SIDE, MOST_BATCHES, Survey, kind_of, load_survey, survey_card
from tools.profiling.heuristic import Kernel
from tools.profiling.trees import ORDER_NUMBER, renumbered, tree_words

LEAST_GAIN = 3.9
LIMITS = {"m": LARGEST_SIDE, "n": LARGEST_SIDE, "k": LARGEST_SIDE, "b": MOST_BATCHES}


class Routine:
    """The orders of the calls that one routine was asked about. `orders` numbers their texts."""

    def __init__(self, survey: Survey, orders: dict[str, int]) -> None:
        self.survey, self.orders = survey, orders
        self.choices = {kind: choose_order(probes) for kind, probes in survey.probes.items()}
        self.number_of = functools.cache(self._number_of)

    def _number_of(self, call: Gemm, kernel: Kernel | None) -> int:
        if kernel is None:
            return -1
        text = str(self.choices.get(kind_of(call, kernel), Choice()).order(call, kernel))
        return self.orders.setdefault(text, len(self.orders))

    def samples(self, call: Gemm) -> tuple[Any, Any]:
        """The sizes of the calls that have this one's layout, and batches if it has; and their orders."""
        sizes, numbers = [], []
        for draw, (kernels, places) in self.survey.answers.items():
            if (draw.layout, draw.is_batched) == (call.layout, call.batches > 1):
                sizes.append(draw.sizes())
                # A kernel's kind depends on whether M and N are 1.
                keys = np.column_stack([places, np.minimum(sizes[-1][:, :2], 2)]) @ (9, 3, 1)
                distinct, inverse = np.unique(keys, return_inverse=True)
                table = [
                    self.number_of(call._replace(m=key // 3 % 3, n=key % 3), kernels[key // 9])
                    for key in distinct.tolist()
                ]
                numbers.append(np.array(table)[inverse])
        return np.concatenate(sizes), np.concatenate(numbers)


def routine_lines(folder: Path, orders: dict[str, int]) -> Iterator[str]:
    names = _core.Profile("")
    for in_format in DTYPES:
        routine = Routine(load_survey(folder, in_format), orders)
        confirmed = sum(not choice.note for choice in routine.choices.values())
        print(f"{in_format}: probes confirm {confirmed} of {len(routine.choices)} kinds of kernel")
        for layout, batches in itertools.product(LAYOUTS, (1, 2)):
            call = Gemm(0, 0, 0, in_format, layout, batches)
            tree = ["-" if word == "-1" else word for word in tree_words(*routine.samples(call), LEAST_GAIN)]
            words = [*(f"{size}<{most + 1}" for size, most in LIMITS.items()), *tree, *["-"] * len(LIMITS)]
            kind = names.name_of(described(call)).partition(":")[0]
            for line in textwrap.wrap(" ".join(words), 4000, break_on_hyphens=False):
                yield f"{kind}: {line}"


def add_routines(path: Path, folder: Path) -> None:
    """Their orders follow those of the other tables, the commonest first."""
    document = json.loads(path.read_text())
    others = [line.partition(":")[2] for line in document["recorded"] + document["inferred"]]
    first = 1 + max(int(number) for line in others for number in ORDER_NUMBER.findall(line))
    orders: dict[str, int] = {}
    lines = list(routine_lines(folder, orders))
    document["routines"], document["orders"][first:] = renumbered(lines, list(orders), first)
    text = json.dumps(document, indent=1) + "\n"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "profile.json").write_text(text)
        _core.Profile.read(Path(scratch, "profile.json"))
    path.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile", type=Path, help="a JSON file that make_profile wrote")
    parser.add_argument(
        "survey", type=Path, help="a folder for the card's answers; if it exists, they are used"
    )
    arguments = parser.parse_args()
    if not arguments.survey.exists():
        survey_card(arguments.survey)
    add_routines(arguments.profile, arguments.survey)


if __name__ == "__main__":
    main()
