"""A decision tree from sizes to orders, in the words of a profile.

A test is chosen by entropy. scikit-learn does the same, but with millions of calls and hundreds of orders it
takes some twenty times as long.
"""

from __future__ import annotations

import collections
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numba
import numpy as np

ORDER_NUMBER = re.compile(r"(?<=[ =])\d+(?=[ ?]|$)")
"""An order's place, in what follows the colon of a profile's line."""
_OBLONG_TILES = ((32, 64), (32, 128), (64, 128), (64, 256), (128, 256))
# An entry packs the rank of a sample's feature, its order and its number, so that sorting goes by the first.
_RANK_SHIFT, _ORDER_SHIFT = 38, 24
_ORDERS, _SAMPLES = 1 << (_RANK_SHIFT - _ORDER_SHIFT), 1 << _ORDER_SHIFT


def features(sizes: Any) -> Iterator[tuple[str, Any]]:
    """Those of libtcnum/profile/decision_tree.cpp, for rows of m, n, k and batches."""
    m, n, k, batches = sizes.astype(np.int64).T

    def tiles(rows: int, columns: int) -> Any:
        return -(-m // rows) * -(-n // columns) * batches

    yield from {"m": m, "n": n, "k": k, "b": batches, "mn": m * n, "mk": m * k, "nk": n * k}.items()
    yield from {"mnk": m * n * k, "depth": k // tiles(64, 64)}.items()
    for name, bits in {"m": m, "n": n, "k": k, "mn": m | n, "mk": m | k, "nk": n | k}.items():
        yield f"g{name}", bits & -bits
    for side in (32, 64, 128):
        yield f"t{side}", tiles(side, side)
    for short, long in _OBLONG_TILES:
        yield f"t{short}x{long}", tiles(short, long)
        yield f"t{long}x{short}", tiles(long, short)


@numba.njit  # type: ignore[untyped-decorator]
def _best_cut(entries: Any, counts: Any, x_log_x: Any) -> tuple[int, int]:
    """The feature and the number of samples before the cut that leave the least entropy; -1 if none can."""
    size = entries.shape[1]
    least, best = np.inf, (-1, 0)
    left = np.zeros_like(counts)
    for feature in range(len(entries)):
        row, gain = entries[feature], 0.0
        left[:] = 0
        for cut in range(1, size):
            order = row[cut - 1] >> _ORDER_SHIFT & (_ORDERS - 1)
            before, after = left[order], counts[order] - left[order]
            gain += x_log_x[before + 1] - x_log_x[before] + x_log_x[after - 1] - x_log_x[after]
            left[order] += 1
            if row[cut - 1] >> _RANK_SHIFT != row[cut] >> _RANK_SHIFT:
                entropy = x_log_x[cut] + x_log_x[size - cut] - gain
                if entropy < least - 1e-6:
                    least, best = entropy, (feature, cut)
    return best


@numba.njit  # type: ignore[untyped-decorator]
def _partition(entries: Any, feature: int, cut: int, goes_left: Any) -> None:
    """Moves the samples before the cut to the front of every row, in order."""
    for place, entry in enumerate(entries[feature]):
        goes_left[entry & (_SAMPLES - 1)] = place < cut
    right = np.empty(entries.shape[1] - cut + 1, np.int64)
    for row in entries:
        lefts = rights = 0
        for entry in row:
            is_left = goes_left[entry & (_SAMPLES - 1)]
            row[lefts] = right[rights] = entry
            lefts += is_left
            rights += 1 - is_left
        row[cut:] = right[:-1]


def tree_words(sizes: Any, orders: Any, least_gain: float) -> list[str]:
    """In prefix order. A test is kept only if it makes `least_gain` more of the samples right."""
    numbers, classes = np.unique(orders, return_inverse=True)
    if len(numbers) > _ORDERS or len(sizes) > _SAMPLES:
        raise ValueError(f"a tree takes at most {_ORDERS} orders and {_SAMPLES} samples")
    if len(numbers) == 1:
        return [str(numbers[0])]
    names, values, rows = [], [], []
    for name, column in features(sizes):
        distinct, ranks = np.unique(column, return_inverse=True)
        if len(distinct) > 1:
            names.append(name)
            values.append(distinct)
            rows.append(np.sort(ranks << _RANK_SHIFT | classes << _ORDER_SHIFT | np.arange(len(sizes))))
    sample_counts = np.arange(len(sizes) + 1)
    x_log_x = sample_counts * np.log(np.maximum(sample_counts, 1))
    goes_left = np.zeros(len(sizes), np.uint8)

    def grow(entries: Any) -> tuple[float, list[str]]:
        """The samples that the subtree gets wrong, plus the cost of its tests; and its words."""
        counts = np.bincount(entries[0] >> _ORDER_SHIFT & (_ORDERS - 1))
        leaf = entries.shape[1] - counts.max(), [str(numbers[counts.argmax()])]
        feature, cut = _best_cut(entries, counts, x_log_x) if leaf[0] > least_gain else (-1, 0)
        if feature < 0:
            return leaf
        below, above = values[feature][entries[feature, cut - 1 : cut + 1] >> _RANK_SHIFT].tolist()
        _partition(entries, feature, cut, goes_left)
        (left_cost, left), (right_cost, right) = grow(entries[:, :cut]), grow(entries[:, cut:])
        cost = left_cost + right_cost + least_gain
        return (
            leaf
            if leaf[0] <= cost
            else (cost, [f"{names[feature]}<{(below + above) // 2 + 1}", *left, *right])
        )

    return grow(np.stack(rows))[1]


def find_leaves(words: list[str], sizes: Any) -> Any:
    """For each row of sizes, the place of its leaf among the words of a tree."""
    columns = dict(features(sizes))
    leaves = np.empty(len(sizes), np.int64)
    waiting = [np.arange(len(sizes))]
    for place, word in enumerate(words):
        rows = waiting.pop()
        name, is_test, bound = word.partition("<")
        if is_test:
            passes = columns[name][rows] < int(bound)
            waiting += [rows[~passes], rows[passes]]
        else:
            leaves[rows] = place
    return leaves


def renumbered(lines: Sequence[str], orders: Sequence[str], first: int = 0) -> tuple[list[str], list[str]]:
    """A profile's lines and the orders that they name. The commonest order gets the number `first`."""
    parts = [line.partition(":") for line in lines]
    counts = collections.Counter(number for _, _, words in parts for number in ORDER_NUMBER.findall(words))
    places = {number: str(place) for place, (number, _) in enumerate(counts.most_common(), first)}
    lines = [f"{call}:{ORDER_NUMBER.sub(lambda x: places[x[0]], words)}" for call, _, words in parts]
    return lines, [orders[int(number)] for number in places]
