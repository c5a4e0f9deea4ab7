"""Mark the leaves of a profile's trees for which the surveys cannot vouch. No order changes."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from tools.profiling.supplement.learn import Document, Findings, Table, judge, read_findings
from tools.profiling.trees import find_leaves

MOST_RISK = 0.05
# An edge is picked for its risk from many, so the estimate of that is too high.
MOST_RISK_AT_AN_EDGE = 0.25


def _risk(stands: Any) -> float:
    """The chance that the next call refutes a leaf, by Laplace's rule of succession."""
    return float(np.count_nonzero(~stands) + 1) / (len(stands) + 2)


def _cut_off_an_edge(word: str, sizes: Any, stands: Any) -> list[str]:
    """If the samples that refute a leaf gather at one end of a size, its bound there is amiss."""
    words, most_refuting = [word], 0
    for name, column in zip("mnkb", sizes.T, strict=True):
        for size in np.unique(column[~stands]).tolist():
            for edge, cut in (
                (stands[column >= size], [f"{name}<{size}", word, f"{word}?"]),
                (stands[column <= size], [f"{name}<{size + 1}", f"{word}?", word]),
            ):
                refuting = int(np.count_nonzero(~edge))
                if refuting > most_refuting and _risk(edge) > MOST_RISK_AT_AN_EDGE:
                    words, most_refuting = cut, refuting
    return words


def with_doubts(words: list[str], orders: list[str], sizes: Any, stands: Any) -> list[str]:
    """`stands` tells for each row of sizes whether the tree has its order."""
    leaves = find_leaves(words, sizes)
    by_leaf = np.split(np.argsort(leaves), np.bincount(leaves, minlength=len(words)).cumsum()[:-1])
    marked = []
    for word, rows in zip(words, by_leaf, strict=True):
        if not word.isdigit() or "#" in orders[int(word)]:
            marked.append(word)
        elif _risk(stands[rows]) > MOST_RISK:
            marked.append(f"{word}?")
        else:
            marked += _cut_off_an_edge(word, sizes[rows], stands[rows])
    return marked


def without_idle_tests(words: list[str], orders: list[str]) -> list[str]:
    """A test is idle if its two leaves have the same steps, and both are assumed or neither is."""

    def meaning(leaf: str) -> tuple[str, bool]:
        steps, mark, _ = (leaf if leaf == "-" else orders[int(leaf.rstrip("?"))]).partition("#")
        return steps.strip(), bool(mark) or leaf.endswith("?")

    subtrees: list[list[str]] = []
    for word in reversed(words):
        if "<" not in word:
            subtrees.append([word])
            continue
        left, right = subtrees.pop(), subtrees.pop()
        is_idle = len(left) == len(right) == 1 and meaning(*left) == meaning(*right)
        doubtful = right if right[0].endswith("?") else left  # Its note is true of both.
        subtrees.append(doubtful if is_idle else [word, *left, *right])
    return subtrees[0]


def _mark(document: Document, verdicts: Iterable[tuple[Table, Any, Any]]) -> None:
    for table, sizes, stands in verdicts:
        trees = document.trees[table.part]
        words = with_doubts(trees[table.name()], document.orders, sizes, stands)
        trees[table.name()] = without_idle_tests(words, document.orders)


def mark(base: Document, of_base: Findings, differences: Document, of_other: Findings) -> None:
    """A leaf of the base must hold on both cards. The other card's own orders do not count against it."""
    for_base = [(table, each.sizes, judge(base, table, each)[1]) for table, each in of_base.samples()]
    for_other = []
    for table, samples in of_other.samples():
        leaves, stands = judge(differences, table, samples)
        is_own = np.array(differences.trees[table.part][table.name()])[leaves] != "-"
        for_base.append((table, samples.sizes, judge(base, table, samples)[1] | is_own))
        for_other.append((table, samples.sizes, stands))
    _mark(base, for_base)
    _mark(differences, for_other)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile", type=Path, help="a JSON file that supplement.learn has added to")
    parser.add_argument("survey", type=Path, help="the file that supplement.survey wrote on its card")
    parser.add_argument("differences", type=Path, help="those of another card")
    parser.add_argument("other_survey", type=Path, help="that card's survey")
    given = parser.parse_args()
    base, differences = (Document(json.loads(x.read_text())) for x in (given.profile, given.differences))
    mark(base, read_findings(given.survey), differences, read_findings(given.other_survey))
    base.write(given.profile)
    differences.write(given.differences)


if __name__ == "__main__":
    main()
