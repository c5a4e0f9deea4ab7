"""Products."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tcnum import _core
from tcnum._arrays import Array, empty_result, like, to_numpy, values_of
from tcnum._options import OperandOptions, Plan, make_plan
from tcnum._places import HOST, Place, place_of
from tcnum._product import Product, gather, hashable

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tcnum._arrays import Operands
    from tcnum._options import Options

# With these keywords, the plan depends on the operands' sizes, or there are more operands.
_GENERAL = frozenset({"baseline", *OperandOptions.__annotations__})
_NO_OTHER_OPERANDS = ((None, None),) * 4


def matmul(a: Array, b: Array, c: Array | None = None, **options: Unpack[Options]) -> Array:
    """``a @ b + c``, bit for bit as a GPU's matrix unit computes it.

    Shapes broadcast as in `numpy.matmul`; `c` and `bias` broadcast to the result. Arrays may have any strides
    and are never changed. The result is the kind of array given (NumPy, PyTorch or JAX) and on its device,
    but carries no gradient: see `tcnum.torch.emulate`. Other threads run meanwhile, and Ctrl-C stops it.

    Keyword Args:
        gpu: A product, architecture or target, such as ``"H100"``, ``"Ampere"`` or ``"gfx942"``.
        chip: Another spelling of `gpu`, for hardware that is no GPU, such as ``"Sapphire Rapids"``.
        instruction: By default, the one that the vendor's libraries use.
        in_format: The unit's operand format, or a pair. Wider operands are rounded to it. Needed for f32 and
            f64 arrays, unless the instruction implies it.
        acc_format: The accumulator's format; f32 by default.
        sparse: Choose a structured-sparse form. `a` must have its pattern.
        reading: Which source to follow, for a disputed instruction.
        baseline: In place of a GPU: ``"fma"``, a chain of fused multiply-adds, or ``"exact"``, one rounding.
        unit: In place of a GPU: any `Unit`.
        model: The same, or the path of a model file.
        schedule: The order of k and the epilogue. Each field of `Schedule`, such as `split_k_size`, `alpha`
            or `out_format`, is a keyword too, and overrides it.
        preset: In place of `schedule`: a library's, such as ``"cublas"``.
        multiword: Build a precise product from several on the unit, by a scheme such as ``"cutlass-3xtf32"``
            or ``"ozaki2"``. A published scheme needs no `in_format`.
        a_index: With a sparse unit, the column of each element of `a`, which then holds only the stored half.
        a_scale: The block scales of a block-scaled unit. With any other, the kernel's scales: one, one for
            each row, or one for each block.
        b_scale: The same for `b`: one, one for each column, or one for each block.
        bias: Added in the epilogue.
        seed: For stochastic rounding. In a loop, give a `SeedStream`.
        backend: ``"auto"``, ``"reference"``, ``"simd"`` or ``"cuda"``. It never changes a bit.
        threads: At most this many; 0 means one for each core.
        simd_target: One of `simd_targets`; by default the best.

    Warns:
        OptionWarning: A keyword has no effect here, or the scales fit two layouts.

    Raises:
        Error: The arguments are invalid. The message says what would work.

    Example:
        >>> a = np.ones((2, 3), np.float16)
        >>> tcnum.matmul(a, a.T, gpu="H100")
        array([[3., 3.],
               [3., 3.]], dtype=float32)
    """
    # Two matrices need no broadcasting, whose bookkeeping would take as long as a small product does.
    is_plain = type(a) is type(b) is np.ndarray and a.ndim == b.ndim == 2
    if is_plain and (c is None or (type(c) is np.ndarray and c.ndim == 2)) and _GENERAL.isdisjoint(options):
        a, b, c = to_numpy(a), to_numpy(b), c if c is None else to_numpy(c)
        dtypes = (a.dtype, b.dtype, c if c is None else c.dtype, None, None, None, None)
        plan = make_plan(dtypes, 0, 0, **hashable(options))
        formats = plan.formats
        operands = ((a, formats[0]), (b, formats[1]), (c, formats[2]), *_NO_OTHER_OPERANDS)
        if plan.may_warn:
            plan.warn(operands, (a.shape, b.shape, c if c is None else c.shape))
        return _run(plan, operands, (len(a), b.shape[1]))[0]
    return multiply(gather(a, b, c, options), options)[0]


def _run(plan: Plan, operands: Operands, shape: tuple[int, ...]) -> tuple[Array, str]:
    out = plan.out
    d = empty_result(out, shape)
    backend = _core.matmul_into((d, out), plan.unit, operands, plan.schedule._native, plan.execution)
    return d if out._has_own_dtype else values_of((d, out.name)).reshape(shape), backend


def multiply(given: tuple[Array | None, ...], options: Any) -> tuple[Array, str]:
    """The result, and the name of the back end that computed it."""
    place = place_of(given, options.get("backend"))
    if place is HOST:
        return _multiply_on_host(given, options)
    options = hashable(options)
    return place.run(lambda: _multiply_at(place, given, options), lambda: _multiply_on_host(given, options))


def _multiply_on_host(given: tuple[Array | None, ...], options: Any) -> tuple[Array, str]:
    product = Product(given, options)
    d, backend = _run(product.plan, product.operands, product.stack)
    return like(product.model, d.reshape(product.shape)), backend


def _multiply_at(place: Place, given: tuple[Array | None, ...], options: Any) -> tuple[Array, str]:
    product = Product(given, options, place.adopt)
    plan = product.plan
    d = place.empty(plan.out, product.stack)
    operands = tuple(place.view(x, format) for x, format in product.operands)
    execution = place.execution(plan.execution)
    backend = _core.matmul_into(
        place.view(d, plan.out), plan.unit, operands, plan.schedule._native, execution
    )
    return place.export(d, plan.out, product.shape, product.model), backend


def simd_targets() -> list[str]:
    """The instruction sets that this build has kernels for and this processor runs, best first."""
    return _core.simd_targets()


def cuda_devices() -> list[str]:
    """The GPUs that the CUDA back end can use: none without a driver, or in a build made without nvcc."""
    return _core.cuda_devices()
