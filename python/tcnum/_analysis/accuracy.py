"""How far a product lies from the exact one, and how to bring it nearer."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np

from tcnum import _core
from tcnum._base.arguments import small, whole
from tcnum._base.arrays import Array, is_complex
from tcnum._base.batches import gather
from tcnum._base.complexes import ComplexProduct
from tcnum._base.formats import Rounding, f64
from tcnum._base.plans import HostProduct
from tcnum._base.reports import Report
from tcnum._base.requests import ExecutionOptions, UnitOptions, check_keywords
from tcnum._base.schedules import adopt_schedule
from tcnum._core import Error

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tcnum._base.requests import Options

Against: TypeAlias = Literal["given", "converted"]


def _with_a_unit(options: Any) -> Any:
    """The unit says only how the operands are read. Without one, they are read as they are."""
    if all(options.get(name) is None for name in (*UnitOptions.__annotations__, "profile")):
        return options | {"baseline": "fma", "in_format": f64, "acc_format": f64}
    return options


def _fractions(values: list[Any], shape: tuple[int, ...]) -> Array:
    return np.array([_fraction(value) for value in values], object).reshape(shape)


def _fraction(value: tuple[int, int] | float) -> Fraction | float:
    if isinstance(value, float):
        return value
    significand, exponent = value
    return Fraction(significand << max(exponent, 0), 1 << max(-exponent, 0))


def exact_product(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    against: Against = "given",
    fractions: bool = False,
    **options: Unpack[Options],
) -> Array:
    """``alpha * a @ b + beta * c + bias`` with a single rounding, to nearest even in `out_format` (f64).

    Args:
        against: Take the operands as ``"given"``, or as ``"converted"`` to the unit's formats.
        fractions: Do not round at all, and give a NumPy array of `fractions.Fraction`. An infinity or a NaN
            is a float in it. A complex product has one more axis, for its two parts.
        **options: As for `matmul`, but a unit is needed only for sparse or block-scaled operands.
    """
    if fractions and options.get("out_format") is not None:
        raise Error("fractions are not rounded to a format; give fractions or out_format, not both")
    given = gather(a, b, c, options)
    if any(map(is_complex, (a, b, c))):
        parts = ComplexProduct(given)
        resolved, operands = parts.read(_with_a_unit(options))
        if fractions:
            return _fractions(_core.complex_exact_values(resolved, operands, against), (*parts.shape, 2))
        out = adopt_schedule(resolved.schedule).out_format or f64
        return parts.export(_core.complex_exact_product(resolved, operands, out, against))
    product = HostProduct(given, _with_a_unit(options), "read")
    if fractions:
        return _fractions(_core.exact_values(*product.arguments, against, product.execution), product.shape)
    out = adopt_schedule(product.resolved.schedule).out_format or f64
    return product.export(_core.exact_product(*product.arguments, out, against, product.execution))


@dataclass(frozen=True, kw_only=True, repr=False)
class Errors(Report):
    """The errors e = d - x of a result d, where x is exact and s is the sum of the magnitudes of x's terms.

    Attributes:
        correctly_rounded: The number of outputs that are x rounded to nearest even.
        overflowed: The number where x is finite and d is not. They take no part in the other figures.
        median_ulps: With `mean_ulps` and `max_ulps`, of ``|e|`` in units of the last place of x.
        normwise: ``norm(e) / norm(x)``, in the Frobenius norm.
        componentwise: The largest ``|e| / s``, which is at the index `worst`.
        bias: ``sum(e) / sum(abs(x))``: negative if results tend downward.
        magnitude_bias: ``sum(e * sign(x)) / sum(abs(x))``: negative if they tend toward zero.
        condition: ``norm(s) / norm(x)``. The largest ``s / |x|`` is `max_condition`.
    """

    outputs: int
    correctly_rounded: int
    overflowed: int
    median_ulps: float
    mean_ulps: float
    max_ulps: float
    mean_absolute: float
    max_absolute: float
    normwise: float
    componentwise: float
    worst: tuple[int, ...]
    bias: float
    magnitude_bias: float
    condition: float
    max_condition: float


def measure_errors(
    actual: Array,
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    against: Against = "given",
    **options: Unpack[Options],
) -> Errors:
    """The errors of any result, be it a GPU's, against `exact_product` with the same arguments.

    Each part of a complex result counts as an output.
    """
    given = gather(a, b, c, options)
    product: ComplexProduct | HostProduct
    if any(map(is_complex, (a, b, c))):
        product = ComplexProduct(given)
        result = product.result_parts(actual)
        fields = _core.complex_errors(result, *product.read(_with_a_unit(options)), against)
    else:
        product = HostProduct(given, _with_a_unit(options), "read", actual)
        fields = _core.measure_errors(product.actual, *product.arguments, against, product.execution)
    fields["worst"] = product.index(fields["worst"])
    return Errors(**fields)


class StepShare(NamedTuple):
    """A kind of step's part of the errors' magnitudes, and of `Errors.magnitude_bias`."""

    share: float
    bias: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Accuracy(Errors):
    """The `Errors` of every output, and what the steps of `traced` of them show.

    Attributes:
        terms: The number of non-zero products.
        absorbed: Non-zero terms that alignment or an addition dropped whole.
        flushed: Non-zero values that became zero by underflow or flushing.
        overflows: Steps that took a finite value beyond their format's range.
    """

    traced: int
    steps: dict[str, StepShare]
    terms: int
    absorbed: int
    flushed: int
    overflows: int


def analyse(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    against: Against = "given",
    traces: int = 256,
    **options: Unpack[Options],
) -> Accuracy:
    """Run `matmul` and account for its errors, following `traces` of its outputs step by step."""
    product = HostProduct(gather(a, b, c, options), options, "sample")
    fields = _core.analyse(*product.arguments, against, whole("traces", traces), product.execution)
    fields["worst"] = product.index(fields["worst"])
    fields["steps"] = {step: StepShare(*share) for step, share in fields["steps"].items()}
    return Accuracy(**fields)


class MultiwordOptions(UnitOptions, ExecutionOptions, total=False):
    """The keywords of `matmul` for the unit and the back end."""


def multiword_matmul(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    words: int = 2,
    products: int = 0,
    accumulate: Literal["inside", "separate", "outside"] = "inside",
    rounding: Rounding = "rne",
    **options: Unpack[MultiwordOptions],
) -> Array:
    """A precise product from an imprecise unit, which multiplies words of the operands.

    The default is 3xTF32 on a tf32 unit, and split f16 on an f16 one. An integer unit gives Ozaki's scheme.
    The keyword `multiword` of `matmul` gives these with any schedule, and the published schemes too.

    Args:
        words: How many each operand is cut into.
        products: How many pairs (i, j) of words are multiplied; 0 means those with i + j < words.
        accumulate: The pairs are added ``"inside"`` the unit; or each is a ``"separate"`` product; or every
            instruction starts from zero, and all is added ``"outside"``.
        rounding: Of a floating-point word.
    """
    check_keywords(options, MultiwordOptions.__annotations__)
    product = HostProduct(gather(a, b, c, options), options)
    return product.export(
        _core.multiword_matmul(
            product.resolved.unit,
            product.operands,
            small("words", words),
            small("products", products),
            accumulate,
            rounding,
            product.execution,
        )
    )
