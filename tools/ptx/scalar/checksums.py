"""A checksum of each block's results, on the host and on the card, which saves bringing them back."""

from __future__ import annotations

import hashlib

import numpy as np

from tools.ptx.scalar.cases import THREADS, Results
from tools.ptx.scalar.forms import header
from tools.ptx.scalar.operands import Words

_FACTORS = (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9)
_SCRAMBLE = "mul.lo.u64 weight, weight, {:#x}; shr.u64 high, weight, 32; xor.b64 weight, weight, high; "

# The sum of the words, each times an odd weight that depends on its place.
KERNEL = f"""{header("sm_90a")}
.visible .entry checksum(.param .u64 results, .param .u64 size, .param .u64 sums) {{
.reg .pred more;
.reg .b32 t;
.reg .b64 from, to, end, place, block, word, weight, high, sum;
ld.param.u64 from, [results]; ld.param.u64 end, [size]; ld.param.u64 to, [sums];
mov.u32 t, %tid.x; cvt.u64.u32 place, t;
mov.u32 t, %ctaid.x; cvt.u64.u32 block, t;
mov.u64 sum, 0;
next:
mad.lo.u64 word, block, end, place; mad.lo.u64 word, word, 4, from; ld.global.u32 word, [word];
add.u64 weight, place, 1;
{"".join(map(_SCRAMBLE.format, _FACTORS))}
or.b64 weight, weight, 1;
mad.lo.u64 sum, word, weight, sum;
add.u64 place, place, {THREADS};
setp.lt.u64 more, place, end;
@more bra next;
mad.lo.u64 to, block, 8, to;
red.global.add.u64 [to], sum;
ret;
}}
"""


def checksums(results: Results) -> Words:
    weights = np.arange(1, results[0].size + 1, dtype=np.uint64)
    for factor in _FACTORS:
        weights *= np.uint64(factor)
        weights ^= weights >> np.uint64(32)
    sums: Words = np.einsum("bw,w->b", results.reshape(len(results), -1), weights | np.uint64(1))
    return sums


def digest(sums: Words) -> str:
    return hashlib.sha256(sums.tobytes()).hexdigest()[:12]
