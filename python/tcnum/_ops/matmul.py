"""Products."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from tcnum import _core
from tcnum._base.arguments import warn
from tcnum._base.arrays import Array, empty_result, is_complex, to_numpy
from tcnum._base.batches import gather
from tcnum._base.complexes import ComplexProduct
from tcnum._base.places import HOST, place_of
from tcnum._base.plans import Plan, Product, hashable, make_plan, plain_outline
from tcnum._base.requests import OperandOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tcnum._base.requests import Options

# With these keywords, the plan depends on the operands' sizes, or there are more operands.
_GENERAL = frozenset({"baseline", "profile", *OperandOptions.__annotations__})
_NO_OTHER_OPERANDS = ((None, None),) * 4


def matmul(a: Array, b: Array, c: Array | None = None, **options: Unpack[Options]) -> Array:
    """``a @ b + c``, bit for bit as a GPU's matrix unit computes it.

    Shapes broadcast as in `numpy.matmul`; `c` and `bias` broadcast to the result. Arrays may have any strides
    and are never changed. The result is the kind of array given (NumPy, PyTorch or JAX) and on its device,
    but carries no gradient: see `tcnum.torch.emulate`. Other threads run meanwhile, and Ctrl-C stops it.

    If `a`, `b` or `c` is complex, so is the result, and `alpha` and `beta` may be. Formats are then those of
    each part.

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
        profile: In place of a unit and a schedule: sum as the library does on this GPU, or in this recording.
            The operands must be those of the whole call, stored as the library would get them.
        fast_accumulation: With `profile`: the library may keep FP8 sums in the unit, and f16 ones in f16.
        multiword: Build a precise product from several on the unit, by a scheme such as ``"cutlass-3xtf32"``
            or ``"ozaki2-accurate"``. A published scheme needs no `in_format`.
        a_index: With a sparse unit, the column of each element of `a`, which then holds only the stored half.
        a_scale: The block scales of a block-scaled unit. With any other, the kernel's scales: one, one for
            each row, or one for each block.
        b_scale: The same for `b`: one, one for each column, or one for each block.
        bias: Added in the epilogue.
        seed: For stochastic rounding. By default each call draws its own; a `SeedStream` makes a loop repeat.
        codes: Unsigned integers as wide as the unit's floating-point format are its bit patterns. Without
            this they are refused, since they could be numbers too.
        backend: ``"auto"``, ``"reference"``, ``"simd"`` or ``"cuda"``. It never changes a bit.
        threads: At most this many; 0 means one for each core.
        simd_target: One of `simd_targets`; by default the best.

    Warns:
        OptionWarning: The result rests on an assumption, an operand overflows, or a keyword has no effect.

    Raises:
        Error: The arguments are invalid. The message says what would work.

    Example:
        >>> a = np.ones((2, 3), np.float16)
        >>> tcnum.matmul(a, a.T, gpu="H100")
        array([[3., 3.],
               [3., 3.]], dtype=float32)
    """
    # Two matrices need no broadcasting, whose bookkeeping would take as long as a small product does.
    is_plain = _is_real_matrix(a) and _is_real_matrix(b) and (c is None or _is_real_matrix(c))
    if is_plain and _GENERAL.isdisjoint(options):
        a, b, c = to_numpy(a), to_numpy(b), c if c is None else to_numpy(c)
        dtypes = (a.dtype, b.dtype, c if c is None else c.dtype, None, None, None, None)
        resolved, formats, out, _ = make_plan(plain_outline(dtypes), "compute", hashable(options))
        d = empty_result(out, (len(a), b.shape[1]))
        _, notes = resolved.run(
            (d, out), ((a, formats[0]), (b, formats[1]), (c, formats[2]), *_NO_OTHER_OPERANDS), True
        )
        if notes:
            warn(*notes)
        return d if out._has_own_dtype else HOST.export(d, out, d.shape, None)
    given, keywords = gather(a, b, c, options), hashable(options)
    d, _, notes = multiply(given, options.get("backend"), lambda product: product.resolve(keywords))
    if notes:
        warn(*notes)
    return d


def _is_real_matrix(x: Array) -> bool:
    return type(x) is np.ndarray and x.ndim == 2 and x.dtype.kind != "c"


def multiply(
    given: tuple[Array | None, ...],
    backend: str | None,
    plan_of: Callable[[Product], Plan],
    with_notes: bool = True,
) -> tuple[Array, str, list[_core.Note]]:
    """The result, the name of the back end that computed it, and the notes."""
    if any(map(is_complex, given[:3])):
        parts = ComplexProduct(given)
        return parts.multiply(plan_of(parts), with_notes)
    product = Product(given, place_of(given, backend))
    resolved, formats, out, _ = plan_of(product)
    if not product.place.takes(out, resolved.unit):
        product = Product(given)
    place = product.place
    if place is not HOST:
        resolved = resolved.with_execution(place.execution(resolved.execution))
    d = place.empty(out, product.stack)
    ran_on, notes = resolved.run(place.view(d, out), product.views(formats), with_notes)
    return place.export(d, out, product.shape, product.model), ran_on, notes


def simd_targets() -> list[str]:
    """The instruction sets that this build has kernels for and this processor runs, best first."""
    return _core.simd_targets()


def cuda_devices() -> list[str]:
    """The GPUs that the CUDA back end can use: none without a driver, or in a build made without nvcc."""
    return _core.cuda_devices()
