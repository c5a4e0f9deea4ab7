"""What a kernel does around the instruction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, TypeVar

from tcnum import _core
from tcnum._base.arguments import Seed, checked_seed
from tcnum._base.formats import FormatLike, Overflow, Rounding, as_format, typed

Reduction: TypeAlias = Literal[
    "in-order",
    "reversed",
    "tree",
    "in-place",
    "serial",
    "halves",
    "paired-halves",
    "reversed-tree",
    "in-fours",
    "buffered",
    "last-first",
]
Addend: TypeAlias = Literal["auto", "chain", "epilogue"]
Epilogue: TypeAlias = Literal["fused-alpha", "fused-beta", "late-c", "late-bias"]
ComplexTerms: TypeAlias = Literal["by-a", "by-b", "pairs", "separate"]
ComplexEpilogue: TypeAlias = Literal["xmma", "each-split", "cutlass", "split-k", "small", "gemv", "stream-k"]
MultiwordScheme: TypeAlias = Literal[
    "inside",
    "separate",
    "outside",
    "cutlass-3xtf32",
    "triton-tf32x3",
    "ootomo-yokota",
    "bf16x9",
    "ozaki1",
    "ozaki2",
    "ozaki2-accurate",
    "cublas-fp64",
]

_Class = TypeVar("_Class", bound=type)


class ScheduleFields(TypedDict, total=False):
    """Type hints for the library's table of fields."""

    convert: Rounding | None
    convert_overflow: Overflow
    split_k_size: int
    split_k_count: int
    split_k_tile: int
    split_k_interleaved: bool
    partial_format: FormatLike | None
    reduction: Reduction
    promote_every: int
    residue_first: int
    addend: Addend
    alpha: complex
    beta: complex
    epilogue: Epilogue | None
    out_format: FormatLike | None
    out_rounding: Rounding
    out_overflow: Overflow
    seed: Seed | None
    a_scale_layout: str | None
    b_scale_layout: str | None
    row_offset: int
    column_offset: int
    lanes: int
    lane_run: int
    lane_reduction: Reduction
    split_k_balanced: bool
    multiword: MultiwordScheme | None
    words: int
    word_products: int
    mantissa_bits: int
    split_k_at: Sequence[int] | str | None
    alpha_imag: float
    beta_imag: float
    complex_terms: ComplexTerms
    complex_epilogue: ComplexEpilogue
    drop_last: int


_DEFAULTS = {**_core.Schedule({}).fields(), "seed": None}
SCHEDULE_KEYWORDS = frozenset(_DEFAULTS)


def _with_fields(cls: _Class) -> _Class:
    """Make a frozen dataclass of the library's fields, and describe them."""
    cls.__annotations__ = {name: ScheduleFields.__annotations__[name] for name in _DEFAULTS}
    for (name, default), about in zip(_DEFAULTS.items(), _core.Schedule.help(), strict=True):
        setattr(cls, name, default)
        cls.__doc__ = f"{(cls.__doc__ or '').rstrip()}\n        {name}: {about}."
    dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)
    return cls


@_with_fields
class Schedule:
    """The conversion, the order of k and the epilogue. A schedule changes bits. Immutable.

    The default is one chain through ascending k, from C, stored in the accumulator's format. A length of 0
    turns its feature off. Each field is also a keyword of `matmul`.

    Attributes:
    """

    _native: _core.Schedule
    _key: tuple[Any, ...]
    _base = _core.Schedule({})
    """The fields that the caller did not set, such as a preset's. They draw no warning."""

    if TYPE_CHECKING:

        def __init__(self, **fields: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value is not None}
        native = _core.Schedule(typed(given | {"seed": checked_seed(given.get("seed", 0))}))
        native.validate()
        self._take(native, "seed" in given)

    def _take(self, native: _core.Schedule, has_seed: bool) -> None:
        # Reading the fields back gives each its one spelling.
        fields = {**native.fields(), **({} if has_seed else {"seed": None})}
        formats = {name: as_format(x) for name, x in fields.items() if x and name.endswith("_format")}
        # As numbers, 0.0 and -0.0 are equal.
        key = tuple(x.hex() if isinstance(x, float) else x for x in fields.values())
        vars(self).update({**fields, **formats}, _native=native, _key=key)

    @property
    def options(self) -> list[str]:
        """The options of ``tcnum matmul`` that give this schedule."""
        return self._native.options()

    def replace(self, **fields: Any) -> Schedule:
        """A copy with some fields changed."""
        changed = type(self)(**{name: getattr(self, name) for name in _DEFAULTS} | fields)
        vars(changed)["_base"] = self._base
        return changed

    @staticmethod
    def preset(name: str) -> Schedule:
        """The order that a library was seen to use, such as ``"cublas"``. `presets` lists them."""
        return adopt_schedule(_core.find_preset(name).schedule)

    def __eq__(self, other: object) -> bool:
        return self._key == other._key if isinstance(other, Schedule) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._native.changes_from(Schedule._base), self.seed is not None)

    def __repr__(self) -> str:
        seed = {} if self.seed is None else {"seed": self.seed}
        shown = (f"{name}={x!r}" for name, x in {**self._native.changes_from(Schedule._base), **seed}.items())
        return f"tcnum.Schedule({', '.join(shown)})"


def adopt_schedule(native: _core.Schedule, has_seed: bool | None = None) -> Schedule:
    """A schedule that the library made. It has a seed if it uses one."""
    fields = native.fields()
    uses_seed = fields["seed"] != 0 or "stochastic" in fields.values()
    schedule = object.__new__(Schedule)
    schedule._take(native, uses_seed if has_seed is None else has_seed)
    vars(schedule)["_base"] = native
    return schedule


def _restore(fields: dict[str, Any], has_seed: bool) -> Schedule:
    return adopt_schedule(_core.Schedule(fields), has_seed)


@dataclass(frozen=True)
class Preset:
    """A library's schedule, and what must hold for the library to use it."""

    name: str
    assumes: str
    schedule: Schedule


def presets() -> list[Preset]:
    """The schedules that libraries were seen to use."""
    return [Preset(each.name, each.assumes, adopt_schedule(each.schedule)) for each in _core.presets()]
