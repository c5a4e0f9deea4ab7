"""The bits that cuBLAS's emulation of FP64 finds for a product."""

from __future__ import annotations

from tcnum import _core
from tcnum._base.arrays import Array
from tcnum._base.batches import gather
from tcnum._base.plans import Product


def needed_mantissa_bits(a: Array, b: Array) -> int | None:
    """The count that the dynamic mode of ``multiword="cublas-fp64"`` chooses for ``a @ b``.

    Above 79, cuBLAS multiplies in FP64. So it does if the count is None, as for an infinity, a NaN, or an
    output with zeros on both sides in every run of 64 k.

    Example:
        >>> tcnum.needed_mantissa_bits(np.array([[1.0, 2.0**-9]]), np.array([[2.0**-9], [1.0]]))
        63
    """
    product = Product(gather(a, b, None, {}))
    return _core.needed_mantissa_bits(
        product.views(product.resolve({"baseline": "fma", "in_format": "f64"}).formats)
    )
