"""Seeded random kernels, which mix the forms with branches, loops, and exchanges between threads."""

from __future__ import annotations

import random
import re
from collections.abc import Sequence
from functools import cache, partial
from typing import TypeVar

from tools.ptx.scalar.cases import SPARE_ROWS, THREADS, Case, kernel, load, store, words_of
from tools.ptx.scalar.forms import kinds, register_type, spell
from tools.ptx.scalar.operands import operands

_T = TypeVar("_T")

# A pool of registers keeps to one kind, mostly, so that its values stay hostile for that kind.
_POOLS = ("pred", "count", "b16", "b32", "b64", "f16", "bf16", "f16x2", "bf16x2", "f32", "f64")
_POOL_SIZE = 4
_STATEMENTS = 100
_MOST_TRIPS = 3
_ATOMICS = ("add.u32", "min.s32", "max.u32", "and.b32", "or.b32", "xor.b32")


def _pool(kind: str) -> str:
    return kind if kind in _POOLS else register_type(kind)


class _Mix:
    """Writes one kernel. A thread's first word counts its results, and each of the others holds one."""

    def __init__(self, seed: int, families: list[list[str]]) -> None:
        self._random = random.Random(seed)
        self._families = families
        self._has_unrounded_products = seed % 2 == 1
        self._has_constants = seed // 2 % 2 == 1
        self._labels = 0
        self._latest: dict[str, str] = {}
        self.words = 1
        self.body = [f".reg .{register_type(pool)} %{pool}_<{_POOL_SIZE}>;" for pool in _POOLS]
        self.body += [".reg .pred %p;", ".reg .b32 %stored, %trips, %members, %cell;", ".reg .b64 %place;"]
        self.body += [f".shared .align 4 .b32 cells[{THREADS}];", "mov.b32 %stored, 0;"]
        for pool in _POOLS:
            for n in range(_POOL_SIZE):
                self._load(pool, f"%{pool}_{n}")
        self._statements(_STATEMENTS, depth=0)
        self.body.append(store("%stored", "b32", 0))

    # Only random() gives the same numbers in every version of Python.
    def _below(self, end: int) -> int:
        return int(self._random.random() * end)

    def _chance(self, percent: int) -> bool:
        return self._below(100) < percent

    def _choice(self, choices: Sequence[_T]) -> _T:
        return choices[self._below(len(choices))]

    def _register(self, kind: str) -> str:
        return f"%{_pool(kind)}_{self._below(_POOL_SIZE)}"

    def _source(self, kind: str) -> str:
        if self._chance(5):
            kind = self._choice([pool for pool in _POOLS if register_type(pool) == register_type(kind)])
        latest = self._latest.get(_pool(kind))
        return latest if latest and self._chance(30) else self._register(kind)

    def _constant(self, kind: str) -> str:
        bits = int(operands((_pool(kind),), SPARE_ROWS)[self._below(SPARE_ROWS), 0])
        return {"f32": f"0f{bits:08X}", "f64": f"0d{bits:016X}", "count": hex(bits % 256)}.get(
            kind, hex(bits)
        )

    def _label(self) -> str:
        self._labels += 1
        return f"L{self._labels}"

    def _load(self, pool: str, register: str) -> None:
        offset = 8 * (self._below(SPARE_ROWS) * len(_POOLS) + _POOLS.index(pool))
        self.body.append(load(register, pool, f"%in + {offset}"))

    def _keep(self, register: str, kind: str, counts: bool = True) -> None:
        self.body.append(store(register, kind, self.words) + " add.u32 %stored, %stored, 1;" * counts)
        self.words += words_of(kind)

    def _statements(self, count: int, depth: int) -> None:
        anywhere = [self._instruction] * 20 + [self._reload] * 9 + [self._product_and_sum] * 2
        if depth == 0:
            anywhere += [self._branch, self._loop, self._shared, self._atomic, partial(self._exchange, "-1")]
        elif depth == 1:
            anywhere += [partial(self._branch, depth)]
        for _ in range(count):
            self._choice(anywhere)()

    def _reload(self) -> None:
        pool = self._choice((*_POOLS, "f32", "f32", "b32"))
        self._load(pool, self._register(pool))

    def _instruction(self) -> None:
        form = self._choice(self._choice(self._families))
        opcode, result_kinds = form.split(".")[0], kinds(form, "=")
        if (
            opcode == "mul"
            and "f" in result_kinds[0]
            and ".r" not in form
            and not self._has_unrounded_products
        ):
            form = form.replace("mul", "mul.rn")
        sources = [self._source(kind) for kind in kinds(form, "%")]
        # These two get the remark that ptxas may spoil what uses their results.
        form = re.sub(r"^(neg|abs).ftz.f16 ", r"\1.f16 ", form)
        if form.startswith(("neg.s16", "abs.s16")):
            self.body.append(f"max.s16 {sources[0]}, {sources[0]}, -32767;")
        # ptxas makes a copy of min(x, x), which keeps the bits of a NaN.
        while opcode in ("min", "max") and sources[0] == sources[1]:
            sources[1] = self._register(result_kinds[0])
        place = self._below(len(sources))
        kind = kinds(form, "%")[place]
        if (
            self._has_constants
            and len(sources) > 1
            and not re.search("pred|f16|x2", kind)
            and self._chance(25)
        ):
            sources[place] = self._constant(kind)
        # The results of one form differ, since a|a would leave open which is written last.
        first = self._below(_POOL_SIZE)
        results = [f"%{_pool(kind)}_{(first + n) % _POOL_SIZE}" for n, kind in enumerate(result_kinds)]
        # ptxas 13.0 loses the guards of set and testp.
        is_guarded = ";" not in form and opcode not in ("set", "testp") and self._chance(15)
        guard = f"@{self._choice(('', '!'))}{self._source('pred')} " if is_guarded else ""
        written, read = iter(results), iter(sources)
        self.body.append(guard + spell(form, lambda _: next(written), lambda _: next(read)))
        for register, kind in zip(results, result_kinds, strict=True):
            if (kind == "f64" and opcode not in ("selp", "slct", "copysign")) or (
                kind == "f32" and opcode in ("neg", "abs")
            ):
                self._settle_nan(register, kind)
            self._latest[_pool(kind)] = register
            if self._chance(85):
                self._keep(register, kind, counts=not is_guarded)

    def _settle_nan(self, register: str, kind: str) -> None:
        """Its bits depend on how ptxas orders the operands of f64, and on what it folds neg and abs into."""
        nan = "0dFFF8000000000123" if kind == "f64" else "0f7FC00123"
        self.body.append(
            f"setp.nan.{kind} %p, {register}, {register}; selp.{kind} {register}, {nan}, {register}, %p;"
        )

    def _product_and_sum(self) -> None:
        """Without roundings, ptxas may fuse them."""
        kind = self._choice(("f32", "f32", "f32", "f64", "f16", "f16x2", "bf16", "bf16x2"))
        rounding = "" if self._has_unrounded_products else ".rn"
        product = self._register(kind)
        self.body.append(f"mul{rounding}.{kind} {product}, {self._source(kind)}, {self._source(kind)};")
        if self._chance(15):
            self.body.append(f"neg.{kind} {product}, {product};")
        for _ in range(self._choice((1, 1, 1, 2))):
            total, terms = self._register(kind), [product, self._source(kind)][:: self._choice((1, -1))]
            self.body.append(f"{self._choice(('add', 'sub'))}{rounding}.{kind} {total}, {', '.join(terms)};")
            if kind == "f64":
                self._settle_nan(total, kind)
            self._keep(total, kind)
        if kind == "f64" or self._chance(70):
            self._load(kind, product)

    def _branch(self, depth: int = 0) -> None:
        other, end, condition = self._label(), self._label(), self._source("pred")
        exchanges = depth == 0 and self._chance(40)
        if exchanges:
            self.body.append(f"vote.sync.ballot.b32 %members, !{condition}, -1;")
        self.body.append(f"@{condition} bra {other};")
        self._statements(1 + self._below(6), depth + 1)
        if exchanges:
            self._exchange("%members")
        self.body += [f"bra {end};", f"{other}:"]
        self._statements(self._below(6), depth + 1)
        self.body.append(f"{end}:")

    def _loop(self) -> None:
        """Each thread has its own number of trips, and each trip its own words of the results."""
        start, end, first = self._label(), self._label(), self.words
        self.body += [
            f"and.b32 %trips, {self._source('count')}, {_MOST_TRIPS};",
            "mov.b64 %place, %out;",
            f"{start}:",
        ]
        self.body += ["setp.eq.u32 %p, %trips, 0;", f"@%p bra {end};"]
        self._statements(2 + self._below(6), depth=1)
        words = self.words - first
        self.body += [
            f"add.u64 %out, %out, {4 * THREADS * words};",
            "sub.u32 %trips, %trips, 1;",
            f"bra {start};",
        ]
        self.body += [f"{end}:", "mov.b64 %out, %place;"]
        self.words = first + _MOST_TRIPS * words

    def _exchange(self, members: str) -> None:
        value, holds, word, flag = (
            self._source("b32"),
            self._source("pred"),
            self._register("b32"),
            self._register("pred"),
        )
        choices = [
            (f"vote.sync.ballot.b32 {word}, {holds}", word),
            (f"vote.sync.{self._choice(('all', 'any', 'uni'))}.pred {flag}, {holds}", flag),
            (f"redux.sync.{self._choice(_ATOMICS)} {word}, {value}", word),
            (f"match.any.sync.b32 {word}, {self._source('count')}", word),
        ]
        # A shuffle from a lane that takes no part gives any value.
        for mode in ("up", "down", "bfly", "idx") if members == "-1" else ():
            segments = self._choice((0, 0, 0x1000, 0x1800)) | (0 if mode == "up" else 31)
            choices.append(
                (f"shfl.sync.{mode}.b32 {word}|{flag}, {value}, {self._source('count')}, {segments}", word)
            )
        statement, result = self._choice(choices)
        self.body.append(f"{statement}, {members};")
        self._keep(result, "pred" if result == flag else "b32")

    def _point_to_cell(self, index: str) -> None:
        self.body.append(
            f"and.b32 %t, {index}, {THREADS - 1}; mov.b32 %cell, cells; mad.lo.u32 %cell, %t, 4, %cell;"
        )

    def _shared(self) -> None:
        self._point_to_cell("%thread")
        self.body += [f"st.shared.b32 [%cell], {self._source('b32')};", "bar.sync 0;"]
        if self._chance(50):
            self._point_to_cell(self._source("count"))
            self.body += [
                f"red.shared.{self._choice(_ATOMICS)} [%cell], {self._source('b32')};",
                "bar.sync 0;",
            ]
        self._point_to_cell(self._source("count"))
        result = self._register("b32")
        self.body += [f"ld.shared.b32 {result}, [%cell];", "bar.sync 0;"]
        self._keep(result, "b32")

    def _atomic(self) -> None:
        """Threads meet in one word only with an operation whose order does not show."""
        offset = 4 * THREADS * self.words
        self.words += 1
        if self._chance(50):
            self.body.append(
                f"and.b32 %t, {self._source('count')}, {THREADS - 1};"
                " sub.s32 %t, %t, %thread; mad.wide.s32 %place, %t, 4, %out;"
            )
            self.body.append(
                f"red.global.{self._choice(_ATOMICS)} [%place + {offset}], {self._source('b32')};"
            )
            return
        for _ in range(3):
            operation, result = (
                self._choice((*_ATOMICS, "inc.u32", "dec.u32", "exch.b32", "cas.b32")),
                self._register("b32"),
            )
            values = ", ".join(self._source("count") for _ in range(2 if operation == "cas.b32" else 1))
            self.body.append(f"atom.global.{operation} {result}, [%out + {offset}], {values};")
            self._keep(result, "b32")


@cache
def _families(forms: tuple[str, ...]) -> list[list[str]]:
    """By opcode, with the floating-point forms apart, so that none crowds out the others."""
    grouped: dict[tuple[str, bool], list[str]] = {}
    for form in forms:
        grouped.setdefault((form.split(".")[0], "f" in kinds(form, "=")[0]), []).append(form)
    return [family for family in grouped.values() for _ in range(1 + min(len(family) // 20, 4))]


def mix_case(seed: int, forms: tuple[str, ...]) -> Case:
    mix = _Mix(seed, _families(forms))
    return Case(kernel(mix.body, len(_POOLS), mix.words), _POOLS, mix.words, None)
