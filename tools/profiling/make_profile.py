"""Make the profile of this GPU and its cuBLAS: survey the card, fit orders to the probes, and learn trees."""

from __future__ import annotations

import argparse
import collections
import functools
import itertools
import json
import multiprocessing
import pickle
import re
import tempfile
import textwrap
from collections.abc import Iterator
from multiprocessing.pool import Pool
from pathlib import Path
from typing import Any

import numpy as np

from tcnum import _core
from tools.profiling.calls import Call
from tools.profiling.fitting import Choice, choose_order
from tools.profiling.heuristic import Kernel
from tools.profiling.kernels import stream_k_orders
from tools.profiling.survey import (
    LARGEST_SIDE,
    MOST_K_WITH_BIAS,
    MOST_TOKENS,
    Survey,
    kind_of,
    sampled_call,
    survey_card,
    with_tokens,
)
from tools.profiling.trees import tree_words

LEAST_GAIN = 0.9
UNSAMPLED = "# no call this large was sampled, so K is taken not to be split"


class Tables:
    def __init__(self, survey: Survey, choices: dict[Any, Choice]) -> None:
        self.survey, self.choices = survey, choices
        self.bare = _core.Profile(_core.Provenance(*survey.provenance))
        self.orders: dict[str, int] = {"": 0}
        self.text_of = functools.cache(self._text_of)

    def _text_of(self, call: Call, kernel: Kernel) -> str:
        return self.choices.get(kind_of(call, kernel), Choice()).order(call, kernel)

    def _kind(self, call: Call) -> str:
        return self.bare.name_of(call.described()).partition(":")[0]

    def number(self, text: str) -> int:
        return self.orders.setdefault(text, len(self.orders))

    def recorded(self) -> Iterator[str]:
        for call, runs in self.survey.layers.items():
            orders = [
                (first, self.number(self.text_of(call._replace(m=0, n=0, k=0), kernel)) if kernel else "-")
                for first, kernel in runs
            ]
            merged = [next(run) for _, run in itertools.groupby(orders, lambda run: run[1])]
            sizes = "x".join(str(size or "*") for size in call[:3])
            words = " ".join(f"{first}={order}" for first, order in [*merged, (MOST_TOKENS + 1, "-")])
            yield f"{self._kind(with_tokens(call, 1))}: {sizes} {words}"

    def inferred(self, pool: Pool) -> Iterator[str]:
        samples = collections.defaultdict(list)
        for in_format, rows in self.survey.samples.items():
            for row in rows.tolist():
                call, kernel = sampled_call(in_format, row)
                kind = call._replace(m=0, n=0, k=0)
                samples[kind].append(
                    (*call[:3], 1, self.number(_plainest(self.text_of(kind, kernel), call.k)))
                )
        tables = {kind: np.array(rows) for kind, rows in sorted(samples.items())}
        jobs = [(table[:, :4], table[:, 4], LEAST_GAIN) for table in tables.values()]
        for kind, tree in zip(tables, pool.starmap(tree_words, jobs, 1), strict=True):
            limits = zip(
                "mnk",
                (LARGEST_SIDE, LARGEST_SIDE, MOST_K_WITH_BIAS if kind.bias else LARGEST_SIDE),
                strict=True,
            )
            words = [f"{side}<{limit + 1}" for side, limit in limits]
            words += [*tree, *[str(self.number(UNSAMPLED))] * 3]
            for line in textwrap.wrap(" ".join(words), 4000):
                yield f"{self._kind(kind)}: {line}"


def _plainest(order: str, k: int) -> str:
    """One name for orders that are one chain at this K, so that the trees need not tell them apart."""
    return "" if k % 16 == 0 and re.fullmatch(r"--residue-first \d+", order) else order


def make_profile(survey: Survey, choices: dict[Any, Choice], pool: Pool, path: Path) -> None:
    tables = Tables(survey, choices)
    lines = [*tables.recorded()], [*tables.inferred(pool)]
    # Only the orders that are used are kept, and the commonest get the shortest numbers.
    number = re.compile(r"(?<=[ =])\d+(?= |$)")
    counts = collections.Counter(x for line in itertools.chain(*lines) for x in number.findall(line))
    texts = list(tables.orders)
    orders = [texts[int(old)] for old, _ in counts.most_common()]
    # No table names these, but `record` tries the orders in turn.
    orders[10:10] = map(str, stream_k_orders())
    places = {str(tables.number(text)): str(place) for place, text in enumerate(orders)}
    recorded, inferred = ([number.sub(lambda x: places[x[0]], line) for line in each] for each in lines)
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "profile.json")
        tables.bare.write(draft)
        document = json.loads(draft.read_text()) | {
            "orders": orders,
            "recorded": recorded,
            "inferred": inferred,
        }
        draft.write_text(json.dumps(document, indent=1) + "\n")
        _core.Profile.read(draft)
        path.write_text(draft.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile", type=Path, help="the JSON file to write")
    parser.add_argument("--survey", type=Path, help="keep the card's answers here, or if it exists, use them")
    arguments = parser.parse_args()
    if arguments.survey and arguments.survey.exists():
        survey = pickle.loads(arguments.survey.read_bytes())
    else:
        survey = survey_card()
        if arguments.survey:
            arguments.survey.write_bytes(pickle.dumps(survey))
    with multiprocessing.get_context("spawn").Pool() as pool:
        choices = dict(zip(survey.probes, pool.map(choose_order, survey.probes.values(), 1), strict=True))
        count = sum(map(len, survey.probes.values()))
        confirmed = sum(not choice.note for choice in choices.values())
        print(f"{count} probes confirm {confirmed} of {len(choices)} kinds of kernel")
        make_profile(survey, choices, pool, arguments.profile)


if __name__ == "__main__":
    main()
