"""Is a kernel's result wrong, or is that rounding? And which unit and order gave it?"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tcnum import _core
from tcnum._base import html
from tcnum._base.arguments import gpu_or_chip, warn, whole
from tcnum._base.arrays import Array, is_complex, to_numpy
from tcnum._base.batches import Batch, gather, index_of
from tcnum._base.complexes import ComplexProduct
from tcnum._base.formats import FormatLike, as_format, element_format, format_pair
from tcnum._base.plans import HostProduct
from tcnum._base.reports import JsonReport
from tcnum._base.requests import (
    DesignOptions,
    ExecutionOptions,
    OperandOptions,
    ScheduleOptions,
    check_keywords,
    choose_execution,
    choose_schedule,
    make_request,
)
from tcnum._base.schedules import SCHEDULE_KEYWORDS, Schedule, adopt_schedule
from tcnum._base.units import Unit
from tcnum._core import Error

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from tcnum._base.requests import Options

Verdict: TypeAlias = Literal["exact", "rounding", "wrong"]
Activation: TypeAlias = str | Callable[[NDArray[np.float64]], Array] | None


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


class Cause(NamedTuple):
    """`kind` is a word such as ``"missing-k"``, and `text` a sentence."""

    kind: str
    text: str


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
        verdict: ``"exact"`` if every bit is `matmul`'s, ``"rounding"`` if the errors are those of a right
            kernel that sums in another order, and otherwise ``"wrong"``.
        checked: The number of outputs compared.
        differing: Those whose bits differ.
        same_value: Those of `differing` that differ only in the sign of a zero, or in the bits of a NaN.
        wrong: Those beyond the bound, and those that stand out where the errors are too large.
        proved: Those of `wrong` that no order could give. If there are none, the verdict is statistical.
        inconclusive: The verdict is ``"rounding"``, but the data could hide a fault. `doubt` says why.
        excused: The errors are too large for the stated kernel, and only `cause` makes the verdict
            ``"rounding"``.
        error_ratio: The RMS of the errors, each over what a right kernel's is at that output.
        margin: The same over its limit, where that is largest. Above 1 is wrong.
        max_absolute: Of the differences from the expected result; `max_relative` is over the expected value.
        cause: What explains the result, if anything was found.
        heat_map: `error_ratio` for each of at most 64 x 64 parts of the result.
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
    proved: int = 0
    same_value: int = 0
    inconclusive: bool = False
    doubt: str = ""
    excused: bool = False
    error_ratio: float = 0
    margin: float = 0
    max_absolute: float = 0
    max_relative: float = 0
    cause: Cause | None = None
    heat_map: list[list[float]] = field(default_factory=list)
    _drawing: str = ""
    _shape: tuple[int, ...] = ()
    _wrong_outputs: bytes = b""

    @property
    def mask(self) -> NDArray[np.bool_]:
        """In the result's shape, and true at the `wrong` outputs."""
        mask = np.zeros(self._shape, bool)
        mask.flat[np.frombuffer(self._wrong_outputs, np.int64)] = True
        return mask

    def draw(self) -> str:
        """The heat map in characters. `tcnum.plots.heat_map` makes a picture of it."""
        return self._drawing

    def _repr_html_(self) -> str:
        colour = {"exact": "green", "rounding": "darkorange", "wrong": "crimson"}[self.verdict]
        return html.heading(self.verdict, colour) + super()._repr_html_()


def check(
    actual: Array,
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    sample: int = 0,
    activation: Activation = None,
    **options: Unpack[Options],
) -> CheckResult:
    """Judge `actual` against ``matmul(a, b, c, **options)``.

    Args:
        actual: Its dtype is the output's format, unless `out_format` names a narrower one.
        sample: Check only this many outputs, spread over the result by `seed`; 0 means all.
        activation: What the kernel applies to each output before it stores it: a name such as ``"relu"``,
            ``"gelu"`` or ``"silu"``, or an elementwise function of a vector in f64.
        **options: As for `matmul`.
    """
    sample = whole("sample", sample)
    if any(map(is_complex, (a, b, c))):
        if activation is not None:
            raise Error("a complex result takes no activation")
        parts = ComplexProduct(gather(a, b, c, options))
        return adopt_check(parts.check(actual, sample, options), parts.stack, parts.shape)
    product = HostProduct(gather(a, b, c, options), options, "sample" if sample else "compute", actual)
    report = _core.check(product.actual, *product.arguments, sample, product.execution, _in_place(activation))
    return adopt_check(report, product.stack, product.shape)


def _in_place(activation: Activation) -> object:
    if activation is None or isinstance(activation, str):
        return False if activation is None else activation
    if not callable(activation):
        raise Error(f"activation is {activation!r}; give a name such as 'relu', or a function")

    def apply(values: NDArray[np.float64]) -> None:
        with np.errstate(all="ignore"):
            results = to_numpy(activation(values.copy()))
        if results.shape != values.shape:
            raise Error(f"the activation made {results.shape} of {values.shape}; it must be elementwise")
        values[:] = results

    return apply


def adopt_check(report: dict[str, Any], stack: Sequence[int], shape: Sequence[int]) -> CheckResult:
    """The library's report of a batch of matrices, about a result that the caller sees in `shape`."""
    if worst := report["worst"]:
        report["worst"] = Discrepancy(**worst | {"at": index_of(worst["at"], stack, shape)})
    report["cause"] = report["cause"] and Cause(*report["cause"])
    report["clusters"] = [Cluster(*each) for each in report["clusters"]]
    return CheckResult(**report, _shape=tuple(shape))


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
    chip: str | Sequence[str] | None = None,
    in_format: FormatLike | None = None,
    acc_format: FormatLike | None = None,
    codes: bool = False,
    **options: Unpack[IdentifyOptions],
) -> Identification:
    """Search the catalog and the usual schedules for those that give `actual`.

    Args:
        gpu: Search only this GPU, or these.
        chip: Another spelling of `gpu`.
        in_format: By default the operands' own, or any for f32 and f64 operands.
        acc_format: By default any.
        codes: As for `matmul`.
        **options: As for `matmul`. Every candidate keeps the fields of the schedule that are set here.
    """
    check_keywords(options, IdentifyOptions.__annotations__)
    batch = Batch(gather(a, b, c, options))
    a_format, b_format = format_pair(in_format)
    accumulator = None if acc_format is None else as_format(acc_format)
    known = choose_schedule(options)
    fixed = [name for name in SCHEDULE_KEYWORDS if options.get(name) is not None]
    result = batch.stack_result(actual)
    view = (result, element_format(result.dtype, adopt_schedule(known).out_format, codes))
    operands = batch.operands_for(a_format, b_format or a_format, accumulator, codes=codes)
    gpu = gpu_or_chip(gpu, chip)
    gpus = [gpu] if isinstance(gpu, str) else list(gpu or ())
    fields = _core.identify(
        view, operands, gpus, a_format, b_format, accumulator, known, fixed, choose_execution(options)
    )
    for name in ("matches", "nearest"):
        found: list[Any] = fields[name]
        fields[name] = [
            Candidate(**x | {"unit": Unit(x["unit"]), "schedule": adopt_schedule(x["schedule"])})
            for x in found
        ]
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
    check_keywords(options, DesignOptions.__annotations__)
    made = make_request(options).resolve(_core.OperandTraits(k=k), _core.LibraryCall(1, 1, k, {}))
    warn(*made.notes)
    return ErrorBound(*_core.error_bound(made.unit, k, made.schedule))


def error_bounds(a: Array, b: Array, c: Array | None = None, **options: Unpack[Options]) -> Array:
    """The bound on the error of each output of ``matmul(a, b, c, **options)``, in f64, with no conditions."""
    product = HostProduct(gather(a, b, c, options), options)
    return product.export(_core.error_bounds(*product.arguments))
