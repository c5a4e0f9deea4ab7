"""The forms of the scalar instructions. Far more are spelt out than exist, and ptxas says which do.

A form is PTX in which ``=kind`` stands for a result and ``%kind`` for a source, as in
``shl.b32 =b32, %b32, %count``. It may have several statements.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from functools import cache

from tools.ptx.card import Rejected, assemble
from tools.ptx.scalar.operands import bits_of

_OPERAND = re.compile(r"([=%])(\w+)")

_INTEGER = "(u16|u32|u64|s16|s32|s64)"
_WORD = "(u32|u64|s32|s64)"
_BITS = "(b16|b32|b64)"
_FLOAT = "(f16|f16x2|bf16|bf16x2|f32|f32x2|f64)"
_CONVERTED = "(u8|u16|u32|u64|s8|s16|s32|s64|f16|bf16|f32|f64)"
_ROUND = "(|.rn|.rz|.rm|.rp)"
_ORDER = "(eq|ne|lt|le|gt|ge|lo|ls|hi|hs|equ|neu|ltu|leu|gtu|geu|num|nan)"
_COMPARED = "(b16|b32|b64|u16|u32|u64|s16|s32|s64|f16|bf16|f32|f64)"
_FINITE = "(|.relu)(|.satfinite)"

# (a|b) is each choice in turn. T is the last choice that is a type, and S the one before it.
_PATTERNS = f"""
(add|sub|div|rem|min|max).{_INTEGER} =T, %T, %T
(add|sub)(.sat).(s32) =T, %T, %T
(add|min|max)(|.relu).(u16x2|s16x2) =T, %T, %T
(min|max).relu.(s32) =T, %T, %T
(abs|neg).{_INTEGER} =T, %T
(mul|mul24).(lo|hi).{_INTEGER} =T, %T, %T
(mad|mad24).(lo|hi)(|.sat).{_INTEGER} =T, %T, %T, %T
mul.wide.(u16|s16) =b32, %T, %T
mul.wide.(u32|s32) =b64, %T, %T
mad.wide.(u16|s16) =b32, %T, %T, %b32
mad.wide.(u32|s32) =b64, %T, %T, %b64
sad.{_INTEGER} =T, %T, %T, %T
(dp4a|dp2a.lo|dp2a.hi).(u32|s32).(u32|s32) =b32, %b32, %b32, %b32
add.cc.{_WORD} =T, %T, %T; addc.cc.T =T, %T, %T; addc.T =T, %T, %T
sub.cc.{_WORD} =T, %T, %T; subc.cc.T =T, %T, %T; subc.T =T, %T, %T
add.cc.{_WORD} =T, %T, %T; subc.cc.T =T, %T, %T; addc.T =T, %T, %T
sub.cc.{_WORD} =T, %T, %T; addc.cc.T =T, %T, %T; subc.T =T, %T, %T
mad.(lo|hi).cc.{_WORD} =T, %T, %T, %T; madc.(lo|hi).cc.T =T, %T, %T, %T; madc.(lo|hi).T =T, %T, %T, %T
(and|or|xor).(pred|b16|b32|b64) =T, %T, %T
(and|or|xor).pred =pred, !%pred, %pred
(not|cnot).(pred|b16|b32|b64) =T, %T
lop3.b32 =b32, %b32, %b32, %b32, (0|1|0x1E|0x6A|0x80|0x96|0xCA|0xE8|0xFE|0xFF)
lop3.(and|or).b32 =b32|=pred, %b32, %b32, %b32, (0x80|0x28), %pred
(shl|shr).(b16|b32|b64|u16|u32|u64|s16|s32|s64) =T, %T, %count
shf.(l|r).(clamp|wrap).b32 =b32, %b32, %b32, %count
bmsk.(clamp|wrap).b32 =b32, %count, %count
szext.(clamp|wrap).(u32|s32) =T, %T, %count
bfe.{_WORD} =T, %T, %count, %count
bfi.(b32|b64) =T, %T, %T, %count, %count
bfind(|.shiftamt).{_WORD} =b32, %T
fns.b32 =b32, %b32, %count, %count
(popc|clz).(b32|b64) =b32, %T
brev.(b32|b64) =T, %T
prmt.b32(|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16) =b32, %b32, %b32, %b32
setp.{_ORDER}(|.ftz).{_COMPARED} =pred, %T, %T
setp.{_ORDER}(|.ftz).(f16x2|bf16x2) =pred|=pred, %T, %T
setp.(lt|neu)(.and|.or|.xor).(s32|u64|f32|f64|f16x2|bf16x2) =pred|=pred, %T, %T, (|!)%pred
setp.(ge|ltu).(u16|s32|f32|f64) =pred|=pred, %T, %T
setp.gt(.and|.or|.xor).(s16|f16|bf16|f32) =pred, %T, %T, %pred
set.(lt|ne|geu)(|.ftz).(u16|u32|s16|s32|f16|bf16|f32).{_COMPARED} =S, %T, %T
set.(le|neu)(|.ftz).(u32|s32|f16x2|bf16x2).(f16x2|bf16x2) =S, %T, %T
set.gt(.and|.or|.xor).(u32|f32|f16x2).(s32|f32|f16x2) =S, %T, %T, %pred
selp.{_COMPARED} =T, %T, %T, %pred
slct(|.ftz).{_COMPARED}.(s32|f32) =S, %S, %S, %T
testp.(finite|infinite|number|notanumber|normal|subnormal).(f32|f64) =pred, %T
copysign.(f32|f64) =T, %T, %T
(add|sub|mul){_ROUND}(|.ftz)(|.sat).{_FLOAT} =T, %T, %T
(fma|mad){_ROUND}(|.ftz)(|.sat).(f32|f32x2|f64) =T, %T, %T, %T
fma.rn(|.ftz)(|.sat|.relu).(f16|f16x2|bf16|bf16x2) =T, %T, %T, %T
(add|sub){_ROUND}(|.sat).f32.(f16|bf16) =f32, %T, %f32
fma{_ROUND}(|.sat).f32.(f16|bf16) =f32, %T, %T, %f32
(abs|neg)(|.ftz).{_FLOAT} =T, %T
(min|max)(|.ftz)(|.NaN)(|.xorsign.abs).{_FLOAT} =T, %T, %T
(min|max)(|.ftz)(|.NaN)(|.abs).(f32) =T, %T, %T, %T
div(.approx|.full|.rn|.rz|.rm|.rp)(|.ftz).(f32|f64) =T, %T, %T
(rcp|sqrt|rsqrt|sin|cos|lg2|ex2|tanh)(.approx|.rn|.rz|.rm|.rp)(|.ftz).{_FLOAT} =T, %T
cvt(|.rn|.rz|.rm|.rp|.rni|.rzi|.rmi|.rpi)(|.ftz)(|.sat).{_CONVERTED}.{_CONVERTED} =S, %T
cvt.(s8|u8|s16|u16).(s32|u64) =b64, %T
cvt.(s32|u32|s64).(s8|u8|s16) =S, %b64
cvt.rzi.(s8|u8|s16|u16).(f32|f64) =b32, %T
cvt.(rn|rz)(.relu|.satfinite|.relu.satfinite).(f16|bf16).f32 =T, %f32
cvt.(rn|rz){_FINITE}.(f16x2|bf16x2).f32 =T, %f32, %f32
cvt.rs{_FINITE}.(f16x2|bf16x2).f32 =T, %f32, %f32, %b32
cvt.(rna|rn|rz){_FINITE}.tf32.f32 =f32, %f32
cvt.(rn|rz|rp){_FINITE}.(e4m3x2|e5m2x2|e2m3x2|e3m2x2|ue8m0x2).f32 =b16, %f32, %f32
cvt.(rn|rz|rp){_FINITE}.(e4m3x2|e5m2x2|ue8m0x2).(f16x2|bf16x2) =b16, %T
cvt.rn(|.relu).(f16x2|bf16x2).(e4m3x2|e5m2x2|e2m3x2|e3m2x2|ue8m0x2) =T, %b16
cvt.pack.sat.(u16|s16).s32 =b32, %s32, %s32
cvt.pack.sat.(u8|s8|u4|s4|u2|s2).s32.b32 =b32, %s32, %s32, %b32
"""


def candidates() -> Iterator[str]:
    for pattern in _PATTERNS.strip().splitlines():
        parts = re.split(r"\((.*?)\)", pattern)
        for choices in itertools.product(*(part.split("|") for part in parts[1::2])):
            form = "".join(map("".join, zip(parts[::2], [*choices, ""], strict=True)))
            types = [each for each in choices if re.fullmatch(r"pred|(b|u|s|f|bf)\d+(x2)?", each)]
            for letter, chosen in zip("TS", reversed(types), strict=False):
                form = re.sub(rf"\b{letter}\b", chosen, form)
            yield form


def kinds(form: str, mark: str) -> tuple[str, ...]:
    """Of its results, with the mark "=", or of its sources, with "%"."""
    return tuple(kind for own, kind in _OPERAND.findall(form) if own == mark)


def spell(form: str, result: Callable[[str], str], source: Callable[[str], str]) -> str:
    """Its statements, with the operand that these give for each kind."""
    return _OPERAND.sub(lambda found: (result if found[1] == "=" else source)(found[2]), form) + ";"


def register_type(kind: str) -> str:
    return "pred" if kind == "pred" else f"b{max(bits_of(kind), 16)}"


def header(target: str) -> str:
    return f".version 8.8\n.target {target}\n.address_size 64\n"


@cache
def existing(target: str) -> tuple[str, ...]:
    """The forms that ptxas takes for a target."""

    def register(kind: str) -> str:
        return f"%{register_type(kind)}"

    start = (
        header(target) + ".entry all() { .reg .pred %pred; .reg .b16 %b16; .reg .b32 %b32; .reg .b64 %b64;\n"
    )
    forms = list(dict.fromkeys(candidates()))
    while True:
        try:
            assemble(start + "\n".join(spell(form, register, register) for form in forms) + "\n}", "-O0")
            return tuple(forms)
        except Rejected as error:
            left = [form for line, form in enumerate(forms, start.count("\n") + 1) if line not in error.lines]
            if left == forms:
                raise
            forms = left
