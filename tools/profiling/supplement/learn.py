"""Teach a profile what a survey found, or write the profile of the survey's card as differences from it."""

from __future__ import annotations

import argparse
import collections
import functools
import itertools
import json
import pickle
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tcnum import _core
from tcnum._ops.profiles import library_call
from tools.profiling.calls import Call
from tools.profiling.heuristic import Kernel
from tools.profiling.supplement.calls import LARGEST_SIDE, LAYOUTS, MOST_BATCHES, AnyCall, Batched
from tools.profiling.supplement.orders import Choice, choose_orders, corner_under
from tools.profiling.supplement.survey import Survey, kind_of
from tools.profiling.survey import with_tokens
from tools.profiling.trees import find_leaves, renumbered, tree_words

LEAST_GAIN = 1.9
_LEAST_GAIN_OF_A_LEAF = 3.9  # Finer subtrees would pass the limit on the size of the shipped file.
_SHORT_K = 128
_UNPROBED = Choice(note="no probe shows the order of this kernel")
_NAMES = _core.Profile("")


class Table(NamedTuple):
    """A tree's place in a profile: its key, and a call of its kind."""

    part: str
    call: AnyCall

    def name(self) -> str:
        return _NAMES.name_of(self.call.described()).partition(":")[0]


class Samples(NamedTuple):
    """Rows of m, n, k and batches, and the text of each one's order."""

    sizes: Any
    orders: Any


class Document:
    """A profile's JSON, with its trees as words. Their doubts are dropped, to be found anew."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields, self.orders = fields, fields.setdefault("orders", [])
        self.numbers: dict[str, int] = {
            text: number for number, text in reversed(list(enumerate(self.orders)))
        }
        self.trees: dict[str, dict[str, list[str]]] = {"inferred": {}, "routines": {}}
        for part, trees in self.trees.items():
            for name, _, words in (line.partition(":") for line in fields.get(part, ())):
                trees.setdefault(name, []).extend(words.replace("?", "").split())

    def number(self, text: str) -> int:
        if text not in self.numbers:
            self.numbers[text] = len(self.orders)
            self.orders.append(text)
        return self.numbers[text]

    def grown(self, sizes: Any, orders: Any, least_gain: float = LEAST_GAIN) -> list[str]:
        """A tree for these samples. "-" is no order."""
        texts, labels = np.unique(orders, return_inverse=True)
        words = tree_words(sizes, labels, least_gain)
        leaves = [texts[int(word)] if word.isdigit() else "-" for word in words]
        return [
            str(self.number(text)) if text != "-" else "-" if word.isdigit() else word
            for word, text in zip(words, leaves, strict=True)
        ]

    def write(self, path: Path) -> None:
        """The commonest orders get the shortest numbers, and those that nothing names are left out."""
        tables = {"recorded": self.fields["recorded"]}
        for part, trees in self.trees.items():
            tables[part] = [
                f"{name}: {line}"
                for name, words in trees.items()
                for line in textwrap.wrap(" ".join(words), 4000, break_on_hyphens=False)
            ]
        lines, orders = renumbered([line for table in tables.values() for line in table], self.orders)
        fields = self.fields | {"orders": orders}
        for part, table in tables.items():
            fields[part], lines = lines[: len(table)], lines[len(table) :]
        path.write_text(json.dumps(fields, indent=1) + "\n")
        _core.Profile.read(path)


class Findings:
    def __init__(self, survey: Survey, choices: dict[Any, Choice]) -> None:
        self.survey, self.choices = survey, choices
        self.text_of = functools.cache(self._text_of)

    def _text_of(self, call: AnyCall, kernel: Kernel, is_routine: bool) -> str:
        choice = self.choices.get(kind_of(call, kernel), _UNPROBED)
        return str((choice if is_routine else choice._replace(epilogue="")).order(call, kernel))

    def samples(self) -> Iterator[tuple[Table, Samples]]:
        """Each call goes to the tree that `predict` would put it to."""
        for in_format, draws in itertools.groupby(
            sorted(self.survey.answers, key=lambda draw: draw.in_format), lambda draw: draw.in_format
        ):
            kernels: dict[Kernel | None, int] = {None: 0}
            parts = []
            for draw in draws:
                own, places = self.survey.answers[draw]
                numbers = np.array([kernels.setdefault(kernel, len(kernels)) for kernel in own])
                parts.append(np.column_stack([draw.table(), numbers[places]])[numbers[places] > 0])
            rows = np.concatenate(parts)
            kinds = np.column_stack([_is_routine(in_format, rows), rows[:, 3] > 1, rows[:, 4:7]])
            keys = kinds @ 4 ** np.arange(5)
            for key, first in zip(*np.unique(keys, return_index=True), strict=True):
                is_routine, is_batched, layout, bias, fast = kinds[first].tolist()
                table = (
                    Table("routines", Batched(0, 0, 0, 1 + is_batched, in_format, LAYOUTS[layout]))
                    if is_routine
                    else Table("inferred", Call(0, 0, 0, in_format, LAYOUTS[layout], bool(bias), bool(fast)))
                )
                yield table, self._labelled(table, rows[keys == key], list(kernels))

    def _labelled(self, table: Table, rows: Any, kernels: list[Any]) -> Samples:
        # A kernel's kind depends on whether M and N are 1.
        keys, inverse = np.unique(4 * rows[:, -1] + (rows[:, :2] == 1) @ (2, 1), return_inverse=True)
        pairs = [(table.call._replace(m=key // 2 % 2, n=key % 2), kernels[key // 4]) for key in keys.tolist()]
        orders = np.array([self.text_of(*pair, table.part == "routines") for pair in pairs], object)
        return Samples(rows[:, :4], orders[inverse])

    def recorded(self, document: Document) -> Iterator[str]:
        for call, runs in self.survey.layers.items():
            texts = [
                (first, kernel and self.text_of(with_tokens(call, first), kernel, False))
                for first, kernel in runs
            ]
            merged = [next(run) for _, run in itertools.groupby(texts, lambda run: run[1])]
            words = [f"{first}={'-' if text is None else document.number(text)}" for first, text in merged]
            sizes = "x".join(str(size or "*") for size in call[:3])
            yield f"{Table('recorded', call).name()}: {sizes} {' '.join(words)}"


def _is_routine(in_format: str, rows: Any) -> Any:
    """As libtcnum/profile/profile.cpp decides."""
    sides, (m, n, k, batches, layout, bias) = rows[:, :3], rows[:, :6].T
    round_sides = ((sides >= 256) & (sides % 64 == 0)).sum(1)
    is_like_a_layer = (round_sides >= 2) | (sides.max(1) > 16384) | (np.minimum(m, n) <= 16)
    is_sgemm = (in_format == "f32") & ~is_like_a_layer & (bias == 0) & (k > 1)
    return (batches > 1) | (layout == LAYOUTS.index("TT")) | is_sgemm


def _order(text: str) -> _core.ProductOrder:
    options = re.findall(r"--(\S+) ?([^- ]\S*)?", text.partition("#")[0])
    return _core.ProductOrder({name: value or True for name, value in options})


@functools.cache
def _corner(call: AnyCall, text: str) -> bytes:
    return corner_under(_order(text), call, 3)


def _says_as_much(table: Table, k: int, first: str, second: str) -> bool:
    """Whether the first order says all that the second does, of calls whose K is like this one."""
    patterns = ["#", "--short-splits", "--drops-rest"]
    if table.part == "routines" and "--epilogue" in second:
        patterns.append(r"--epilogue \S+")
    if k > _SHORT_K:
        # A shorter K shows the rest as well.
        patterns.append(r"--split-k-count \d+")
        k = 1024 + min(k & -k, 64) % 64
    if any(re.findall(pattern, first) != re.findall(pattern, second) for pattern in patterns):
        return False
    call = table.call._replace(m=8, n=8, k=k)
    return first == second or _corner(call, first) == _corner(call, second)


def judge(document: Document, table: Table, samples: Samples) -> tuple[Any, Any]:
    """Each sample's leaf in the document's tree, and whether that stands."""
    words = document.trees[table.part][table.name()]
    leaves, k = find_leaves(words, samples.sizes), samples.sizes[:, 2]
    groups = collections.defaultdict(list)
    residues = np.minimum(k & -k, 64) * np.where(k > _SHORT_K, 1, -1)
    for row, key in enumerate(
        zip(np.array(words)[leaves].tolist(), samples.orders, residues.tolist(), strict=True)
    ):
        groups[key].append(row)
    stands = np.ones(len(leaves), bool)
    for (word, text, _), rows in groups.items():
        # The limits of a tree stay, and a kernel that was not probed refutes nothing.
        if word != "-" and "sampled" not in document.orders[int(word)] and _UNPROBED.note not in text:
            stands[rows] = _says_as_much(table, int(k[rows].max()), document.orders[int(word)], text)
    return leaves, stands


def _refine(document: Document, table: Table, samples: Samples) -> None:
    """Each leaf that enough samples refute becomes a tree of its own."""
    words = document.trees[table.part][table.name()]
    leaves, stands = judge(document, table, samples)
    for leaf in np.unique(leaves[~stands])[::-1].tolist():
        rows, old = np.flatnonzero(leaves == leaf), document.orders[int(words[leaf])]
        if np.count_nonzero(~stands[rows]) > _LEAST_GAIN_OF_A_LEAF:
            orders = np.where(stands[rows], old, samples.orders[rows])
            words[leaf : leaf + 1] = document.grown(samples.sizes[rows], orders, _LEAST_GAIN_OF_A_LEAF)


def _new_tree(document: Document, table: Table, samples: Samples) -> list[str]:
    is_within = samples.sizes[:, :3].max(1) <= LARGEST_SIDE
    orders = samples.orders[is_within]
    # The layout TT is rare, so it gets coarser trees, and none of the many ways of splitting a lone product.
    if isinstance(table.call, Batched) and table.call.batches == 1:
        orders = np.array(["-" if "--split-k" in text else text for text in orders], object)
    tree = document.grown(samples.sizes[is_within], orders, LEAST_GAIN + 2 * (table.call.layout == "TT"))
    limits = [*(f"{side}<{LARGEST_SIDE + 1}" for side in "mnk"), f"b<{MOST_BATCHES + 1}"]
    return [*limits, *tree, *["-"] * len(limits)]


def extend(document: Document, findings: Findings) -> None:
    for table, samples in findings.samples():
        trees = document.trees[table.part]
        if table.name() in trees:
            _refine(document, table, samples)
        else:
            trees[table.name()] = _new_tree(document, table, samples)
    # PyTorch has a kernel of its own for these, which never splits K.
    for layout in LAYOUTS:
        grouped = _NAMES.name_of(library_call(0, 0, 0, "bf16", layout=layout, grouped=True))
        document.trees["inferred"][grouped.partition(":")[0]] = [str(document.number(""))]


def differences(base: Document, findings: Findings) -> Document:
    """Its trees leave to the base every call that the base has right."""
    fields = dict(zip(("gpu", "card", "multiprocessors", "library"), findings.survey.provenance, strict=True))
    version, habits = ({key: base.fields[key]} for key in ("tcnum_version", "habits"))
    document = Document(version | fields | habits | {"base": base.fields["card"]})
    document.fields["recorded"] = list(findings.recorded(document))
    for table, samples in findings.samples():
        _, stands = judge(base, table, samples)
        tree = document.grown(samples.sizes, np.where(stands, "-", samples.orders))
        document.trees[table.part][table.name()] = tree
    document.trees["inferred"] |= {name: ["-"] for name in base.trees["inferred"] if "--grouped" in name}
    return document


def read_findings(path: Path) -> Findings:
    """From a file that supplement.survey wrote."""
    survey = Survey(*pickle.loads(path.read_bytes()))
    return Findings(survey, choose_orders(survey.probes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile", type=Path, help="a JSON file that gemm.learn has added to")
    parser.add_argument("survey", type=Path, help="a file that supplement.survey wrote")
    parser.add_argument("--differences", type=Path, help="write this file, and leave the profile as it is")
    arguments = parser.parse_args()
    findings = read_findings(arguments.survey)
    document = Document(json.loads(arguments.profile.read_text()))
    if arguments.differences:
        differences(document, findings).write(arguments.differences)
    elif findings.survey.provenance[1] != document.fields["card"]:
        parser.error("the survey is of another card, so give --differences")
    else:
        extend(document, findings)
        document.write(arguments.profile)


if __name__ == "__main__":
    main()
