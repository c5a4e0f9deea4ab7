"""The steps of one output, and where its error comes from."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from tcnum import _core, _html
from tcnum._arguments import whole
from tcnum._arrays import Array
from tcnum._formats import Format, as_format
from tcnum._product import Product, gather
from tcnum._reports import JsonReport, Report

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tcnum._options import Options

Exact: TypeAlias = Fraction | float
"""A number with no rounding: a `Fraction`, or a float for an infinity or a NaN."""


def _exact(text: str) -> Exact:
    """Read C's hexadecimal notation, however many digits it has."""
    significand, _, exponent = text.partition("p")
    if not exponent:
        return float(text)
    whole, _, fraction = significand.partition(".")
    return int(whole + fraction, 16) * Fraction(2) ** (int(exponent) - 4 * len(fraction))


class Event(NamedTuple):
    """One step of a `Trace`.

    Attributes:
        step: Such as ``"product"``, ``"align"``, ``"sum"`` or ``"result"``.
        k: The product that it concerns; -1 for the addend, and -2 for several.
        exponent: A product's tag, or that of the grid to which a term is aligned.
    """

    step: str
    k: int
    before: Exact
    after: Exact
    exponent: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Trace(Report):
    """The outcome of `trace`: the events in order, and the output as a value and as a code in `format`."""

    events: list[Event]
    format: Format
    result: float
    code: int

    def _repr_html_(self) -> str:
        rows = [
            (e.step, e.k if e.k >= 0 else "", repr(float(e.before)), repr(float(e.after)))
            for e in self.events
        ]
        return _html.heading(f"{self.result!r} in {self.format}") + _html.table(Event._fields[:4], rows)


def trace(
    a: Array, b: Array, c: Array | None = None, *, at: Sequence[int], **options: Unpack[Options]
) -> Trace:
    """Record every step of ``matmul(a, b, c, **options)[at]``, as data."""
    product = Product(gather(a, b, c, options), options)
    text, steps, format, code, result = _core.trace(*product.arguments, product.position(at))
    events = [Event(step, k, _exact(before), _exact(after), tag) for step, k, before, after, tag in steps]
    return Trace(text=text, events=events, format=as_format(format), result=result, code=code)


@dataclass(frozen=True, kw_only=True, repr=False)
class Explanation(JsonReport):
    """The outcome of `explain`.

    Attributes:
        result: The output, whose bits are `code`.
        exact: What it would be with no rounding at all.
        error: ``result - exact``.
        parts: What each kind of step added to the error. If the output is finite, they sum to it exactly.
        findings: What is worth knowing, by kind: overflow, flush, nan, absorbed or stalled.
    """

    result: float
    code: int
    exact: Exact
    error: Exact
    parts: dict[str, Exact]
    findings: dict[str, str]


def explain(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    at: Sequence[int],
    blocks: Sequence[int] | None = None,
    actual: Array | None = None,
    **options: Unpack[Options],
) -> Explanation:
    """Account for the error of ``matmul(a, b, c, **options)[at]``, and draw its blocks bit by bit.

    Args:
        blocks: The blocks to draw. By default, all of a few, or else the first and those with a finding.
        actual: A kernel's result. The text then ends with its value there, and the verdict on all of it.
    """
    product = Product(gather(a, b, c, options), options)
    drawn = None if blocks is None else [whole("blocks", each) for each in blocks]
    text, report = _core.explain(*product.arguments, product.position(at), drawn)
    if actual is not None:
        arguments = (
            product.view_result(actual),
            *product.arguments,
            product.position(at),
            product.plan.execution,
        )
        text += "\n\n" + _core.compare_output(*arguments)
    fields = json.loads(report)
    parts = {step: _exact(amount["exact"]) for step, amount in fields["error"].items()}
    return Explanation(
        text=text,
        json=report,
        result=float(fields["result"]["value"]),
        code=int(fields["result"]["code"], 16),
        exact=_exact(fields["exact"]["exact"]),
        error=parts.pop("total"),
        parts=parts,
        findings={each["kind"]: each["text"] for each in fields["findings"]},
    )
