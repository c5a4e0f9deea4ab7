"""A kernel with its operands, and the kernel that runs one form."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from tools.ptx.scalar.forms import header, kinds, register_type, spell
from tools.ptx.scalar.operands import Words, bits_of, operands

THREADS = 64
SPARE_ROWS = 1024  # Of operands, which a thread may read beyond its own.

Results: TypeAlias = NDArray[np.uint32]


@dataclass(frozen=True)
class Case:
    """The kernel is ``test(operands, results)``. No block's results depend on the size of the grid."""

    text: str
    kinds: tuple[str, ...]  # Of the columns of its operands.
    words: int  # That each thread may write.
    results: int | None  # Of each thread. None if its first word counts them.

    def arguments(self, blocks: int) -> tuple[Words, Results]:
        return table(self.kinds, blocks), np.zeros((blocks, self.words, THREADS), np.uint32)

    def count(self, stored: Results) -> int:
        return len(stored) * THREADS * self.results if self.results else int(stored[:, 0].sum())


def table(columns: tuple[str, ...], blocks: int) -> Words:
    return operands(columns, blocks * THREADS + SPARE_ROWS)


def words_of(kind: str) -> int:
    return 2 if bits_of(kind) == 64 else 1


def load(register: str, kind: str, address: str) -> str:
    if kind == "pred":
        return f"ld.global.b32 %t, [{address}]; setp.ne.b32 {register}, %t, 0;"
    return f"ld.global.{register_type(kind)} {register}, [{address}];"


def store(register: str, kind: str, word: int) -> str:
    """To the thread's results, from that word on."""
    place, following = (f"[%out + {4 * THREADS * each}]" for each in (word, word + 1))
    if kind == "pred":
        return f"selp.b32 %t, 1, 0, {register}; st.global.b32 {place}, %t;"
    if bits_of(kind) == 64:
        return f"mov.b64 {{%t, %u}}, {register}; st.global.b32 {place}, %t; st.global.b32 {following}, %u;"
    return f"st.global.{register_type(kind)} {place}, {register};"


def kernel(body: list[str], columns: int, words: int, target: str = "sm_90a") -> str:
    """In the body, %in points to the thread's row of operands, and %out to its first result."""
    start = f""".visible .entry test(.param .u64 operands, .param .u64 results) {{
.reg .b32 %t, %u, %thread, %block;
.reg .b64 %in, %out;
mov.u32 %thread, %tid.x;
mov.u32 %block, %ctaid.x;
ld.param.u64 %in, [operands];
ld.param.u64 %out, [results];
mad.lo.u32 %t, %block, {THREADS}, %thread;
mad.wide.u32 %in, %t, {8 * columns}, %in;
mad.lo.u32 %t, %block, {THREADS * words}, %thread;
mad.wide.u32 %out, %t, 4, %out;
"""
    return header(target) + start + "\n".join(body) + "\nret;\n}\n"


def form_case(form: str, target: str = "sm_90a") -> Case:
    """Each thread runs the form once."""
    sources, results = kinds(form, "%"), kinds(form, "=")
    body = [f".reg .{register_type(kind)} %s{n};" for n, kind in enumerate(sources)]
    body += [f".reg .{register_type(kind)} %r{n};" for n, kind in enumerate(results)]
    body += [load(f"%s{n}", kind, f"%in + {8 * n}") for n, kind in enumerate(sources)]
    written, read = iter(range(len(results))), iter(range(len(sources)))
    body.append(spell(form, lambda _: f"%r{next(written)}", lambda _: f"%s{next(read)}"))
    words = 0
    for n, kind in enumerate(results):
        body.append(store(f"%r{n}", kind, words))
        words += words_of(kind)
    return Case(kernel(body, len(sources), words, target), sources, words, len(results))
