"""The operations of a kernel that work element by element, and those that only rearrange."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np

from tcnum import _core
from tcnum._base.formats import as_format
from tcnum._ops.convert import convert
from tcnum._ops.matmul import matmul
from tcnum.triton._amd.ir import Operation, Value

Function: TypeAlias = Callable[..., Any]


class Step(NamedTuple):
    """An operation, ready to run.

    Attributes:
        is_emulated: If not, it is the same on any IEEE machine.
        doubt: Why its bits may differ from the GPU's, if they may.
    """

    run: Function
    is_emulated: bool = False
    doubt: str = ""


_F32, _PLAIN, _ALONE = as_format("f32"), _core.OperationOptions({}), _core.Execution({"threads": 1})


def fused_multiply_add(a: Any, b: Any, c: Any) -> Any:
    a, b, c = np.broadcast_arrays(a, b, c)
    if c.dtype == np.float32:
        first, *others = ((np.ascontiguousarray(each).reshape(1, -1), _F32) for each in (a, b, c))
        result = np.empty((1, c.size), np.float32)
        _core.apply_operation_into((result, _F32), "fma", first, others, _PLAIN, _ALONE)
        return result.reshape(c.shape)
    if c.dtype == np.float64:
        a, b, c = (np.asarray(each)[..., None, None] for each in (a, b, c))
        return matmul(a, b, c, baseline="fma", in_format="f64", acc_format="f64")[..., 0, 0]
    # Rounded to odd, so that the last rounding sees whether anything was lost.
    product, addend = a.astype(float) * b.astype(float), c.astype(float)
    total = np.asarray(product + addend)
    lost = np.where(abs(product) > abs(addend), addend - (total - product), product - (total - addend))
    is_moved = (abs(lost) > 0) & (total.view(np.int64) & 1 == 0)
    return convert(np.where(is_moved, np.nextafter(total, lost * np.inf), total), c.dtype)


def _unsigned(x: Any) -> Any:
    return x if x.dtype == bool else x.view(f"u{x.itemsize}")


def _as_unsigned(function: Function) -> Function:
    return lambda x, y: function(_unsigned(x), _unsigned(y)).view(x.dtype)


def _larger(x: Any, y: Any) -> Any:
    """A NaN loses, and -0 is less than +0."""
    return np.where(x == y, np.where(np.signbit(x), y, x), np.fmax(x, y))


def _smaller(x: Any, y: Any) -> Any:
    return -_larger(-x, -y)


def _or_nan(function: Function) -> Function:
    return lambda x, y: np.where(np.isnan(x) | np.isnan(y), x + y, function(x, y))


def _high_product(x: Any, y: Any) -> Any:
    product = _unsigned(x).astype(np.uint64 if x.itemsize < 8 else object) * _unsigned(y)
    return np.asarray(product >> 8 * x.itemsize).astype(f"u{x.itemsize}").view(x.dtype)


def _on_numbers(function: Function) -> Function:
    """NumPy's booleans are not numbers of one bit: their sum saturates, and they have no difference."""
    return lambda *x: (function(*(each.astype(np.int8) for each in x)) & 1).astype(bool)


_IEEE: dict[str, Function] = {
    "arith.addi": np.add,
    "arith.subi": np.subtract,
    "arith.muli": np.multiply,
    "arith.divsi": lambda x, y: (x - np.fmod(x, y)) // y,
    "arith.remsi": np.fmod,
    "arith.divui": _as_unsigned(np.floor_divide),
    "arith.remui": _as_unsigned(np.remainder),
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.shli": np.left_shift,
    "arith.shrsi": np.right_shift,
    "arith.shrui": _as_unsigned(np.right_shift),
    "arith.maxsi": np.maximum,
    "arith.minsi": np.minimum,
    "arith.maxui": _as_unsigned(np.maximum),
    "arith.minui": _as_unsigned(np.minimum),
    "tt.mulhiui": _high_product,
    "math.absi": np.abs,
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.negf": np.negative,
    "arith.maxnumf": _larger,
    "arith.minnumf": _smaller,
    "arith.maximumf": _or_nan(_larger),
    "arith.minimumf": _or_nan(_smaller),
    "arith.select": np.where,
    "math.absf": np.abs,
    "math.fma": fused_multiply_add,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "tt.precise_divf": np.divide,
    "tt.precise_sqrt": np.sqrt,
    "math.floor": np.floor,
    "math.ceil": np.ceil,
    "tt.cat": lambda x, y: np.concatenate([x, y]),
    "tt.join": lambda x, y: np.stack([x, y], -1),
    "tt.split": lambda x: (x[..., 0], x[..., 1]),
}

_COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def _constant(op: Operation) -> Function:
    result = op.results[0]
    text = op.text.split("arith.constant ")[1].split(" :")[0].removeprefix("dense<").removesuffix(">")
    if text.startswith("0x"):
        value = np.array(int(text, 16), f"u{result.dtype.itemsize}").view(result.dtype)
    else:
        number = {"true": 1, "false": 0}.get(text, text)
        value = np.array(int(number) if result.dtype.kind in "bi" else float(number)).astype(result.dtype)
    whole = np.broadcast_to(value, result.shape) if result.shape else value[()]
    return lambda: whole


def _compare(op: Operation) -> Function:
    predicate = op.text.split(op.name)[1].split(",")[0].strip()
    if predicate in ("ord", "uno"):
        return lambda x, y: (np.isnan(x) | np.isnan(y)) == (predicate == "uno")
    compare = _COMPARISONS[predicate[-2:]]
    if op.name == "arith.cmpi":
        if predicate[0] == "u":
            return lambda x, y: compare(_unsigned(x), _unsigned(y))
        # With a sign, a true bit is -1.
        return (lambda x, y: compare(y, x)) if op.operands[0].dtype == bool else compare
    if predicate == "one":
        return lambda x, y: (x < y) | (x > y)
    return compare if predicate[0] == "o" else lambda x, y: compare(x, y) | np.isnan(x) | np.isnan(y)


def _cast(op: Operation) -> Function:
    source, dtype = op.operands[0].dtype, op.results[0].dtype
    if op.name in ("arith.extui", "arith.uitofp"):
        return lambda x: _unsigned(x).astype(dtype)
    if op.name in ("arith.fptosi", "arith.fptoui"):
        own = np.dtype(f"u{dtype.itemsize}") if op.name == "arith.fptoui" else dtype
        wide = f"{own.kind}{max(own.itemsize, 2 if source == np.float16 else 4)}"
        return lambda x: np.asarray(
            convert(np.nan_to_num(x.astype(float)), np.dtype(wide), rounding="rz", overflow="saturate")
        ).astype(dtype)
    if dtype.kind == "b":
        return lambda x: (x & 1).astype(bool)
    if source.kind == "b":
        return lambda x: (-x.astype(np.int8)).astype(dtype)
    is_narrowing = op.name in ("tt.fp_to_fp", "arith.truncf") and dtype.itemsize < source.itemsize
    if is_narrowing and (op.name == "tt.fp_to_fp" or source.itemsize == 8):
        rounding: Any = "rz" if op.attribute("rounding") == "rtz" else "rne"
        return lambda x: convert(
            x, dtype, rounding=rounding, overflow="saturate" if dtype.itemsize == 1 else "ieee"
        )
    if source.itemsize == 1 and op.name == "tt.fp_to_fp":
        table = np.arange(256, dtype=np.uint8).view(source).astype(np.float32).astype(dtype)
        return lambda x: table[x.view(np.uint8)]
    return lambda x: x.astype(dtype)


def _fp4_values(pairs: Any, axis: int, result: Value) -> Any:
    codes = np.stack([pairs & 15, pairs >> 4 & 15], axis + 1).reshape(result.shape)
    return codes.astype(np.uint8).view(ml_dtypes.float4_e2m1fn).astype(np.float32)


def _unpack_fp4(op: Operation) -> Function:
    result, axis = op.results[0], int(op.attribute("axis"))
    return lambda x: _fp4_values(x, axis, result).astype(result.dtype)


def _apply_block_scales(op: Operation) -> Function:
    """The blocks lie along the last axis."""
    result, is_packed = op.results[0], "fp_type = e2m1" in op.text

    def run(x: Any, scales: Any) -> Any:
        values = _fp4_values(x, x.ndim - 1, result) if is_packed else x.astype(np.float32)
        factors = scales.view(ml_dtypes.float8_e8m0fnu).astype(np.float32)
        return (values * np.repeat(factors, 32, axis=-1)).astype(result.dtype)

    return run


def _apply_scales(op: Operation) -> Function:
    """Each element has its own, as a bf16."""
    result, axis = op.results[0], int(op.attribute("axis", "0"))

    def run(x: Any, scales: Any) -> Any:
        values = _fp4_values(x, axis, result) if op.name.endswith("fp4") else x.astype(np.float32)
        return (values * scales.astype(np.float32)).astype(result.dtype)

    return run


def _clamp(op: Operation) -> Function:
    """Unless it propagates, a NaN gives the lower bound: both v_max and v_med3 do so."""
    larger, smaller = (
        (_larger, _smaller) if op.attribute("propagateNan") == "none" else map(_or_nan, (_larger, _smaller))
    )
    return lambda x, least, most: smaller(larger(x, least), most)


def _reshape(op: Operation) -> Function:
    shape = op.results[0].shape
    return lambda x: x.reshape(shape)


def _broadcast(op: Operation) -> Function:
    shape = op.results[0].shape
    return lambda x: np.broadcast_to(x, shape)


def _transpose(op: Operation) -> Function:
    order = [int(each) for each in op.attribute("order").split(",")]
    return lambda x: x.transpose(order)


def _range(op: Operation) -> Function:
    values = np.arange(int(op.attribute("start")), int(op.attribute("end")), dtype=np.int32)
    return lambda: values


def _bit_cast(op: Operation) -> Function:
    dtype = op.results[0].dtype
    return lambda x: x.view(dtype)


def _gather(op: Operation) -> Function:
    axis = int(op.attribute("axis"))
    return lambda x, indices: np.take_along_axis(x, indices, axis)


def _histogram(op: Operation) -> Function:
    (bins,), dtype = op.results[0].shape, op.results[0].dtype
    return lambda x, mask=True: np.bincount(x[mask & (x >= 0) & (x < bins)], minlength=bins).astype(dtype)


VIEWS: dict[str, Callable[[Operation], Function]] = {
    **dict.fromkeys(("tt.splat", "tt.broadcast"), _broadcast),
    **dict.fromkeys(("tt.expand_dims", "tt.reshape", "tt.unsplat", "ttg.memdesc_reshape"), _reshape),
    **dict.fromkeys(("tt.trans", "ttg.memdesc_trans"), _transpose),
    **dict.fromkeys(("ttg.convert_layout", "amdg.in_thread_transpose"), lambda _: lambda x: x),
}
"""These give each element as it is."""

_CASTS = ("extsi", "extui", "trunci", "extf", "truncf", "sitofp", "uitofp", "fptosi", "fptoui")
_BUILDERS = {
    **VIEWS,
    **dict.fromkeys((*(f"arith.{name}" for name in _CASTS), "tt.fp_to_fp"), _cast),
    **dict.fromkeys(("tt.bitcast", "arith.bitcast", "tt.int_to_ptr", "tt.ptr_to_int"), _bit_cast),
    **dict.fromkeys(("arith.cmpi", "arith.cmpf"), _compare),
    "arith.constant": _constant,
    "tt.make_range": _range,
    "tt.clampf": _clamp,
    "tt.gather": _gather,
    "tt.histogram": _histogram,
    "ttg.fp4_to_fp": _unpack_fp4,
    "amdg.upcast_mxfp": _apply_block_scales,
    **dict.fromkeys(("amdg.scaled_upcast_fp4", "amdg.scaled_upcast_fp8"), _apply_scales),
}


def elementwise_step(op: Operation) -> Step | None:
    """None if it is no such operation."""
    if op.name in ("arith.addi", "arith.subi", "arith.shli", "arith.shrui") and op.results[0].dtype == bool:
        return Step(_on_numbers(_IEEE[op.name]))
    if op.name in _IEEE:
        return Step(_IEEE[op.name])
    return Step(_BUILDERS[op.name](op)) if op.name in _BUILDERS else None
