"""What a kernel does around the instruction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, TypeVar

from tcnum import _core
from tcnum._arguments import Seed, checked_seed
from tcnum._formats import FormatLike, Overflow, Rounding, as_format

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
]
Addend: TypeAlias = Literal["auto", "chain", "epilogue"]
Epilogue: TypeAlias = Literal["fused-alpha", "fused-beta", "late-c", "late-bias"]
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
    alpha: float
    beta: float
    epilogue: Epilogue
    out_format: FormatLike | None
    out_rounding: Rounding
    out_overflow: Overflow
    seed: Seed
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


_DEFAULTS = _core.Schedule([]).fields()
SCHEDULE_KEYWORDS = frozenset(_DEFAULTS)


def _with_fields(cls: _Class) -> _Class:
    """Make a frozen dataclass of the library's fields, and describe them."""
    cls.__annotations__ = {name: ScheduleFields.__annotations__[name] for name in _DEFAULTS}
    for (name, default), about in zip(_DEFAULTS.items(), _core.Schedule.describe(), strict=True):
        setattr(cls, name, default)
        cls.__doc__ = f"{(cls.__doc__ or '').rstrip()}\n        {name}: {about}."
    dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)
    return cls


def _typed(name: str, value: Any) -> Any:
    """A value in the one type that its field has."""
    if name == "seed":
        return checked_seed(value)
    if name.endswith("_format") and value is not None:
        return as_format(value)
    return type(_DEFAULTS[name])(value) if isinstance(_DEFAULTS[name], bool | float) else value


@_with_fields
class Schedule:
    """The conversion, the order of k and the epilogue. A schedule changes bits. Immutable.

    The default is one chain through ascending k, from C, stored in the accumulator's format. A length of 0
    turns its feature off. Each field is also a keyword of `matmul`.

    Attributes:
    """

    _native: _core.Schedule
    _base = _core.Schedule([])
    """The fields that the caller did not set, such as a preset's. They draw no warning."""

    if TYPE_CHECKING:

        def __init__(self, **fields: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value not in (None, _DEFAULTS[name])}
        native = _core.Schedule([(name, str(_typed(name, value))) for name, value in given.items()])
        # Reading the fields back gives each its one spelling.
        vars(self).update({name: _typed(name, x) for name, x in native.fields().items()}, _native=native)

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
        return adopt_schedule(_core.Schedule.preset(name))

    def __eq__(self, other: object) -> bool:
        return self.options == other.options if isinstance(other, Schedule) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(self.options))

    def __reduce__(self) -> tuple[Any, ...]:
        return schedule_of, (self.options,)

    def __repr__(self) -> str:
        shown = (f"{name}={x!r}" for name, x in self._native.fields().items() if x != _DEFAULTS[name])
        return f"tcnum.Schedule({', '.join(shown)})"


def adopt_schedule(native: _core.Schedule) -> Schedule:
    """A schedule that the library made."""
    schedule = Schedule(**native.fields())
    vars(schedule)["_base"] = native
    return schedule


def schedule_of(options: Sequence[str]) -> Schedule:
    """The inverse of `Schedule.options`."""
    return adopt_schedule(_core.Schedule.parse(options))


@dataclass(frozen=True)
class Preset:
    """A library's schedule, and what must hold for the library to use it."""

    name: str
    assumes: str
    schedule: Schedule


def presets() -> list[Preset]:
    """The schedules that libraries were seen to use."""
    return [Preset(name, assumes, schedule_of(options)) for name, assumes, options in _core.presets()]
