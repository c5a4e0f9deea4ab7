"""The bits that cuBLAS's emulation of FP64 finds for a product."""

from __future__ import annotations

from tcnum import _core
from tcnum._base.arrays import Array, is_complex
from tcnum._base.batches import gather
from tcnum._base.complexes import ComplexProduct
from tcnum._base.plans import Product


def needed_mantissa_bits(a: Array, b: Array) -> int | None:
    """The count that the dynamic mode of ``multiword="cublas-fp64"`` chooses for ``a @ b``.

    Above 79, cuBLAS multiplies in FP64. So it does if the count is None, as for an infinity, a NaN, or an
    output with zeros on both sides in every run of 64 k.

    Example:
        >>> tcnum.needed_mantissa_bits(np.array([[1.0, 2.0**-9]]), np.array([[2.0**-9], [1.0]]))
        63
    """
    given, as_f64 = gather(a, b, None, {}), {"baseline": "fma", "in_format": "f64"}
    if is_complex(a) or is_complex(b):
        parts = ComplexProduct(given)
        return _core.complex_mantissa_bits(parts.parts(parts.resolve(as_f64).formats))
    product = Product(given)
    return _core.needed_mantissa_bits(product.views(product.resolve(as_f64).formats))
