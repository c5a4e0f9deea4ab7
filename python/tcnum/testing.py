"""Assertions for the tests of a kernel."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from tcnum._arguments import checked_seed
from tcnum._arrays import Array
from tcnum._checking import check, identify
from tcnum._core import Error
from tcnum._options import choose_schedule

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tcnum._options import Options

__all__ = ["assert_matches"]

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
    allow: Literal["exact", "rounding"] = "exact",
    sample: int = 0,
    **options: Unpack[Options],
) -> None:
    """Assert that `actual` is ``tcnum.matmul(a, b, c, **options)``, bit for bit.

    Args:
        actual: Its dtype is the output's format.
        allow: ``"rounding"`` also passes any result within the bound for every order on this unit.
        sample: Check only this many outputs; 0 means all.
        **options: As for `tcnum.matmul`.

    Raises:
        AssertionError: It gives the verdict, the worst element, and the orders that would have matched.
    """
    __tracebackhide__ = True  # pytest shows the caller's line.
    if allow not in ("exact", "rounding"):
        raise Error(f"allow is {allow!r}; it must be 'exact' or 'rounding'")
    if "seed" in options:
        options["seed"] = checked_seed(options["seed"])
    result = check(actual, a, b, c, sample=sample, **options)
    if result.verdict in ("exact", allow):
        return
    worst = f", and the worst element is actual{list(result.worst.at)}" if result.worst else ""
    orders = _other_orders(actual, a, b, c, options)
    raise AssertionError(f"the verdict is {result.verdict!r}{worst}\n{result}\n{orders}")


def _other_orders(actual: Array, a: Array, b: Array, c: Array | None, options: Any) -> str:
    schedule = choose_schedule(options)
    clues = {name: getattr(schedule, name) for name in _KEPT_FIELDS}
    for name in ("a_index", "a_scale", "b_scale", "bias", "backend", "threads", "in_format"):
        clues[name] = options.get(name)
    try:
        found = identify(actual, a, b, c, gpu=options.get("gpu"), **clues)
        if not found.matches and options.get("gpu") is not None:
            elsewhere = identify(actual, a, b, c, **clues)
            found = elsewhere if elsewhere.matches else found
    except Error as error:
        return f"other orders were not searched: {error}"
    return f"{'orders that would have matched' if found.matches else 'no order matches'}:\n{found}"
