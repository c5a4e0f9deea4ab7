"""Mathematical functions. An AMD GPU's own approximations are not modelled, so the nearest stand in."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from tcnum.triton._amd.elementwise import Function, Step, fused_multiply_add
from tcnum.triton._amd.ir import Operation


def _round_half_away(x: Any) -> Any:
    whole = np.trunc(x)
    return np.where(abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _exponent(x: Any) -> Any:
    limits = np.iinfo(np.int32)
    return np.select([x == 0, ~np.isfinite(x)], [-limits.max, limits.max], np.frexp(x)[1] - 1)


def _binary_digits(x: Any) -> Any:
    return x[..., None] >> np.arange(8 * x.itemsize, dtype=x.dtype) & 1


def _by_torch(name: str) -> Function:
    """For what NumPy lacks. Whoever launches a kernel has PyTorch."""

    def run(x: Any) -> Any:
        import torch

        return getattr(torch.special, name)(torch.tensor(x)).numpy()

    return run


_EXACT: dict[str, Function] = {
    **{name: getattr(np, name) for name in ("ceil", "floor", "trunc", "rint", "fabs", "fmod", "copysign")},
    **{name: getattr(np, name) for name in ("ldexp", "nextafter", "isfinite", "isinf", "isnan", "signbit")},
    **dict.fromkeys(("nearbyint", "llrint"), np.rint),
    "round": _round_half_away,
    "ilogb": _exponent,
    "iabs": np.abs,
    "fma": fused_multiply_add,
    "popcount": lambda x: _binary_digits(x).sum(-1),
    "clz": lambda x: (_binary_digits(x)[..., ::-1].cumsum(-1) == 0).sum(-1),
}

_SAME_NAME = "exp exp2 expm1 log log2 log10 log1p sqrt sin cos tan sinh cosh tanh hypot"
_APPROXIMATE: dict[str, Function] = {
    **{name: getattr(np, name) for name in _SAME_NAME.split()},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")
    },
    **{name: _by_torch(name) for name in ("erf", "erfc", "erfcx", "erfinv", "i0", "i1")},
    **{name: _by_torch(f"bessel_{name}") for name in ("j0", "j1", "y0", "y1")},
    **dict.fromkeys(("pow", "pown"), np.power),
    "lgamma": _by_torch("gammaln"),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "fast_expf": np.exp,
    "fast_tanhf": np.tanh,
    "fast_fdividef": np.divide,
}


def function_step(op: Operation) -> Step | None:
    """None if it is no such operation, or a function that is not known."""
    if op.name == "tt.extern_elementwise":
        name = re.sub(r"^__(ocml|ockl|triton_hip)_|_[fu]\d+$", "", op.attribute("symbol"))
    elif op.name.startswith("math."):
        name = op.name.removeprefix("math.")
    else:
        return None
    dtype = op.results[0].dtype
    if name in _EXACT:
        return Step(lambda *x: np.asarray(_EXACT[name](*x)).astype(dtype))
    if name not in _APPROXIMATE:
        return None
    return Step(
        lambda *x: np.asarray(_APPROXIMATE[name](*(each.astype(float) for each in x))).astype(dtype),
        doubt="this function is not modelled on AMD's GPUs",
    )
