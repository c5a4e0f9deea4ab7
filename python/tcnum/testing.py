"""Assertions for the tests of a kernel."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from tcnum._analysis.checking import Activation, CheckResult, check, identify
from tcnum._analysis.kernels import check_attention, check_convolution
from tcnum._base.arguments import checked_seed
from tcnum._base.arrays import Array
from tcnum._base.requests import choose_schedule
from tcnum._base.schedules import adopt_schedule
from tcnum._core import Error

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tcnum._base.requests import Options

__all__ = [
    "ExcusedWarning",
    "InconclusiveWarning",
    "assert_attention_matches",
    "assert_convolution_matches",
    "assert_function_matches",
    "assert_matches",
]

_Allowed: TypeAlias = Literal["exact", "rounding"]
_OnDoubt: TypeAlias = Literal["warn", "fail"]


class InconclusiveWarning(UserWarning):
    """A result passed as rounding, but the data could have hidden a fault."""


class ExcusedWarning(UserWarning):
    """A result passed only because a library's order or conversion explains its errors."""


# The rest of a schedule is the order, which is what a failure searches for.
_KEPT_FIELDS = (
    "alpha",
    "beta",
    "out_format",
    "out_overflow",
    "convert_overflow",
    "seed",
    "a_scale_layout",
    "b_scale_layout",
    "row_offset",
    "column_offset",
)


def assert_matches(
    actual: Array,
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    allow: _Allowed = "exact",
    sample: int = 0,
    activation: Activation = None,
    inconclusive: _OnDoubt = "warn",
    **options: Unpack[Options],
) -> None:
    """Assert that `actual` is ``tcnum.matmul(a, b, c, **options)``, bit for bit.

    Args:
        actual: Its dtype is the output's format.
        allow: ``"rounding"`` also passes a result whose errors are those of a right kernel.
        sample: Check only this many outputs; 0 means all.
        activation: As for `tcnum.check`.
        inconclusive: What to do if the data cannot tell a fault from rounding.
        **options: As for `tcnum.matmul`.

    Raises:
        AssertionError: It gives the verdict, the worst element, and the cause or the orders that would match.

    Warns:
        InconclusiveWarning: It passed, but the data could have hidden a fault.
        ExcusedWarning: It passed only because a library's order or conversion explains its errors.
    """
    __tracebackhide__ = True  # pytest shows the caller's line.
    if (seed := options.get("seed")) is not None:
        options["seed"] = checked_seed(seed)
    _require(
        lambda: check(actual, a, b, c, sample=sample, activation=activation, **options),
        allow,
        inconclusive,
        (lambda: _other_orders(actual, a, b, c, options)) if activation is None else None,
    )


def assert_attention_matches(
    actual: Array,
    q: Array,
    k: Array,
    v: Array,
    attn_mask: Array | None = None,
    *,
    allow: _Allowed = "rounding",
    inconclusive: _OnDoubt = "warn",
    **options: Any,
) -> None:
    """Assert that `actual` has the errors of a right kernel for ``tcnum.attention`` of the other arguments.

    It raises and warns as `assert_matches` does, and ``allow="exact"`` demands every bit.
    """
    __tracebackhide__ = True
    _require(lambda: check_attention(actual, q, k, v, attn_mask, **options), allow, inconclusive)


def assert_convolution_matches(
    actual: Array,
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    allow: _Allowed = "rounding",
    inconclusive: _OnDoubt = "warn",
    **options: Any,
) -> None:
    """The same as `assert_attention_matches`, with the keywords of ``tcnum.check_convolution``."""
    __tracebackhide__ = True
    _require(lambda: check_convolution(actual, x, w, bias, **options), allow, inconclusive)


def assert_function_matches(
    actual: Any,
    function: Callable[..., Any],
    *arguments: Any,
    allow: _Allowed = "rounding",
    inconclusive: _OnDoubt = "warn",
    **options: Any,
) -> None:
    """The same as `assert_attention_matches`, with the keywords of ``tcnum.torch.check_function``."""
    __tracebackhide__ = True
    from tcnum.torch import check_function

    _require(lambda: check_function(actual, function, *arguments, **options), allow, inconclusive)


def _require(
    judge: Callable[[], CheckResult],
    allow: _Allowed,
    inconclusive: _OnDoubt,
    hint: Callable[[], str] | None = None,
) -> None:
    """`hint` adds to the message of a failure that has no cause."""
    __tracebackhide__ = True
    if allow not in get_args(_Allowed):
        raise Error(f"allow is {allow!r}; it must be 'exact' or 'rounding'")
    if inconclusive not in get_args(_OnDoubt):
        raise Error(f"inconclusive is {inconclusive!r}; it must be 'warn' or 'fail'")
    result = judge()
    if result.verdict in ("exact", allow):
        if result.inconclusive and inconclusive == "fail":
            raise AssertionError(f"the verdict is inconclusive\n{result}")
        if result.inconclusive or result.excused:
            warnings.warn(
                str(result), InconclusiveWarning if result.inconclusive else ExcusedWarning, stacklevel=3
            )
        return
    worst = f", and the worst element is actual{list(result.worst.at)}" if result.worst else ""
    parts = [f"the verdict is {result.verdict!r}{worst}", str(result)]
    if result.verdict == "wrong" and len(result.heat_map) > 1:
        parts.append(result.draw())
    if hint is not None and result.cause is None:
        parts.append(hint())
    raise AssertionError("\n".join(parts))


def _other_orders(actual: Array, a: Array, b: Array, c: Array | None, options: Any) -> str:
    schedule = adopt_schedule(choose_schedule(options))
    clues = {name: getattr(schedule, name) for name in _KEPT_FIELDS}
    for name in ("a_index", "a_scale", "b_scale", "bias", "backend", "threads", "in_format", "codes"):
        clues[name] = options.get(name)
    try:
        found = identify(actual, a, b, c, gpu=options.get("gpu"), **clues)
        if not found.matches and options.get("gpu") is not None:
            elsewhere = identify(actual, a, b, c, **clues)
            found = elsewhere if elsewhere.matches else found
    except Error as error:
        return f"other orders were not searched: {error}"
    return f"{'orders that would have matched' if found.matches else 'no order matches'}:\n{found}"
