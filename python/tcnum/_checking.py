"""Is a kernel's result wrong, or is that rounding? And which unit and order gave it?"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from tcnum import _core, _html
from tcnum._arguments import whole
from tcnum._arrays import Array
from tcnum._formats import FormatLike, as_format, element_format
from tcnum._options import (
    ExecutionOptions,
    OperandOptions,
    ScheduleOptions,
    check_keywords,
    choose_design,
    choose_execution,
    choose_schedule,
)
from tcnum._product import Batch, Product, gather, index_of
from tcnum._reports import JsonReport
from tcnum._schedules import SCHEDULE_KEYWORDS, Schedule, schedule_of
from tcnum._units import Unit, format_pair

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tcnum._options import DesignOptions, Options

Verdict: TypeAlias = Literal["exact", "rounding", "wrong"]


class Discrepancy(NamedTuple):
    """One output that differs.

    Attributes:
        at: Its index in the result.
        ulps: The steps from one value to the other; None if only one is a NaN.
        least: With `most`, the range of every order's result, short of an overflow on the way.
    """

    at: tuple[int, ...]
    expected: float
    actual: float
    ulps: int | None
    least: float
    most: float


class Cluster(NamedTuple):
    """A rectangle in which bad outputs gather, as (batch, row, column), with all batch axes as one."""

    kind: Literal["everywhere", "rows", "columns", "tile"]
    origin: tuple[int, int, int]
    shape: tuple[int, int, int]
    outputs: int


@dataclass(frozen=True, kw_only=True, repr=False)
class CheckResult(JsonReport):
    """The outcome of `check`.

    Attributes:
        verdict: ``"exact"`` if every bit is `matmul`'s, ``"rounding"`` if within the bound that holds for any
            order on this unit, and otherwise ``"wrong"``.
        checked: The number of outputs compared.
        differing: Those whose bits differ.
        wrong: Those that no order could give.
        loosely_bounded: Those that differ and passed only a weak test.
        worst: The output furthest from the exact value, as a share of its bound.
        clusters: Of the wrong outputs or, if there are none, of the differing ones.
    """

    verdict: Verdict
    checked: int
    differing: int
    wrong: int
    loosely_bounded: int
    max_ulps: int
    mean_ulps: float
    worst: Discrepancy | None
    clusters: list[Cluster]

    def _repr_html_(self) -> str:
        colour = {"exact": "green", "rounding": "darkorange", "wrong": "crimson"}[self.verdict]
        return _html.heading(self.verdict, colour) + super()._repr_html_()


def check(
    actual: Array, a: Array, b: Array, c: Array | None = None, *, sample: int = 0, **options: Unpack[Options]
) -> CheckResult:
    """Judge `actual` against ``matmul(a, b, c, **options)``.

    Args:
        actual: Its dtype is the output's format, unless `out_format` names a narrower one.
        sample: Check only this many outputs, spread over the result by `seed`; 0 means all.
        **options: As for `matmul`.
    """
    sample = whole("sample", sample)
    product = Product(gather(a, b, c, options), options, uses=("seed",) if sample else ())
    view = product.view_result(actual)
    report = _core.check(view, *product.arguments, sample, product.plan.execution)
    return adopt_check(report, product.stack, product.shape)


def adopt_check(report: dict[str, Any], stack: Sequence[int], shape: Sequence[int]) -> CheckResult:
    """The library's report of a batch of matrices, about a result that the caller sees in `shape`."""
    fields = JsonReport(**report).to_dict()
    del fields["format"], fields["shape"]
    if worst := fields["worst"]:
        expected, actual = (float(worst[name]["value"]) for name in ("expected", "actual"))
        limits = float(worst["least"]), float(worst["most"])
        fields["worst"] = Discrepancy(
            index_of(worst["at"], stack, shape), expected, actual, worst["ulps"], *limits
        )
    fields["clusters"] = [
        Cluster(each["kind"], tuple(each["origin"]), tuple(each["shape"]), each["count"])
        for each in fields["clusters"]
    ]
    return CheckResult(**report, **fields)


class Candidate(NamedTuple):
    """A unit and a schedule, for ``matmul(a, b, unit=candidate.unit, schedule=candidate.schedule)``.

    Attributes:
        instructions: The catalog's rows that compute the same under this schedule. None do for a baseline.
        options: The same as arguments of ``tcnum matmul``.
        differing: The number of outputs whose bits it does not give.
    """

    unit: Unit
    schedule: Schedule
    instructions: list[str]
    options: list[str]
    differing: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Identification(JsonReport):
    """The outcome of `identify`.

    Attributes:
        matches: All that give every bit, the simplest first. The data cannot tell them apart.
        nearest: If nothing matches, a few that come closest.
        unconfirmed: Candidates that still stood when the search had used up its budget. They are not listed.
    """

    matches: list[Candidate]
    nearest: list[Candidate]
    outputs: int
    tried: int
    unconfirmed: int


class IdentifyOptions(ScheduleOptions, ExecutionOptions, OperandOptions, total=False):
    """The keywords of `matmul` that do not choose the unit."""


def identify(
    actual: Array,
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    gpu: str | Sequence[str] | None = None,
    in_format: FormatLike | None = None,
    acc_format: FormatLike | None = None,
    **options: Unpack[IdentifyOptions],
) -> Identification:
    """Search the catalog and the usual schedules for those that give `actual`.

    Args:
        gpu: Search only this GPU, or these.
        in_format: By default the operands' own, or any for f32 and f64 operands.
        acc_format: By default any.
        **options: As for `matmul`. Every candidate keeps the fields of the schedule that are set here.
    """
    check_keywords(options, IdentifyOptions.__annotations__)
    batch = Batch(gather(a, b, c, options))
    a_format, b_format = format_pair(in_format)
    accumulator = None if acc_format is None else as_format(acc_format)
    known = choose_schedule(options)
    fixed = [name for name in SCHEDULE_KEYWORDS if options.get(name) is not None]
    result = batch.stack_result(actual)
    view = (result, element_format(result.dtype, known.out_format))
    operands = batch.operands_for(a_format, b_format or a_format, accumulator)
    gpus = [gpu] if isinstance(gpu, str) else list(gpu or ())
    fields = _core.identify(
        view, operands, gpus, a_format, b_format, accumulator, known._native, fixed, choose_execution(options)
    )

    schedules = functools.cache(schedule_of)
    for name in ("matches", "nearest"):
        found: list[Any] = fields[name]
        fields[name] = [Candidate(Unit(unit), schedules(tuple(words)), *rest) for unit, words, *rest in found]
    return Identification(**fields)


class ErrorBound(NamedTuple):
    """``|d - exact| <= relative * S + absolute``, where ``S = |alpha| |a| @ |b| + |beta| |c|``."""

    relative: float
    absolute: float


def error_bound(k: int, **options: Unpack[DesignOptions]) -> ErrorBound:
    """The a-priori bound for every product of length `k` whose operands are in the unit's formats.

    It holds with no bias and no kernel scales, as long as nothing overflows and no operand is flushed. In S,
    a subnormal operand counts as the least normal number.
    """
    k = whole("k", k)
    unit, schedule = choose_design(options, k)
    return ErrorBound(*_core.error_bound(unit, k, schedule._native))


def error_bounds(a: Array, b: Array, c: Array | None = None, **options: Unpack[Options]) -> Array:
    """The bound on the error of each output of ``matmul(a, b, c, **options)``, in f64, with no conditions."""
    product = Product(gather(a, b, c, options), options)
    return product.export(_core.error_bounds(*product.arguments))
