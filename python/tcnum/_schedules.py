"""What a kernel does around the instruction."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from tcnum import _core
from tcnum._core import Error
from tcnum._formats import FormatLike, Overflow, Rounding, as_format

Reduction: TypeAlias = Literal["in-order", "reversed", "tree", "in-place"]
Addend: TypeAlias = Literal["auto", "chain", "epilogue"]
Epilogue: TypeAlias = Literal["fused-alpha", "fused-beta", "late-c", "late-bias"]

# The other options of the command are the keywords, with hyphens for underscores.
_KEYWORDS = {"--in": "in_format", "--acc": "acc_format", "--out": "out_format"}
_OPTIONS = {keyword: option for option, keyword in _KEYWORDS.items()}


def option_of(keyword: str) -> str:
    return _OPTIONS.get(keyword, "--" + keyword.replace("_", "-"))


def keyword_of(option: str) -> str:
    return _KEYWORDS.get(option, option.removeprefix("--").replace("-", "_"))


@contextmanager
def errors_in_keywords() -> Iterator[None]:
    """Reword the library's advice about the command's options for a caller in Python."""
    try:
        yield
    except Error as error:
        raise Error(re.sub(r"(?<![\w'\"-])--[a-z][a-z-]*", lambda m: keyword_of(m[0]), str(error))) from None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Schedule:
    """The conversion, the order of k and the epilogue. A schedule changes bits. Immutable.

    The default is one chain through ascending k, from C, stored in the accumulator's format. A length of 0
    turns its feature off. Each field is also a keyword of `matmul`.

    Attributes:
        convert: Rounds operands into the unit's formats. None means to nearest even, except that f32 is
            truncated to tf32, as the hardware does.
        convert_overflow: What that conversion makes of a value out of range.
        split_k_size: Each run of this many k is summed from zero.
        split_k_count: Or: this many runs, each of a whole number of tiles.
        split_k_tile: The tile for `split_k_count`; 0 means the instruction's k.
        split_k_interleaved: Deal the tiles to the splits in turn, not in runs.
        partial_format: Each split's sum is rounded to this.
        reduction: How the splits' sums are added.
        promote_every: Within a split, the chain restarts from zero after this many k.
        residue_first: The products left over from tiles of this size come first.
        addend: Whether C starts the ``"chain"`` or joins in the ``"epilogue"``.
        alpha: Multiplies the product.
        beta: Multiplies C. With 0, C is not read.
        epilogue: Where the roundings fall as alpha, beta and the bias meet the sum.
        out_format: None means the accumulator's.
        out_rounding: Into `out_format`.
        out_overflow: Into `out_format`.
        seed: With an element's position, decides its stochastic conversion.
    """

    convert: Rounding | None = None
    convert_overflow: Overflow = "ieee"
    split_k_size: int = 0
    split_k_count: int = 0
    split_k_tile: int = 0
    split_k_interleaved: bool = False
    partial_format: FormatLike | None = None
    reduction: Reduction = "in-order"
    promote_every: int = 0
    residue_first: int = 0
    addend: Addend = "auto"
    alpha: float = 1.0
    beta: float = 1.0
    epilogue: Epilogue = "fused-alpha"
    out_format: FormatLike | None = None
    out_rounding: Rounding = "rne"
    out_overflow: Overflow = "ieee"
    seed: int = 0

    _native: _core.Schedule = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        words = []
        for name, default in _DEFAULTS.items():
            value = getattr(self, name)
            if value is None or (default is not None and value == default):
                continue
            text = _TEXT_OF.get(name, str)(value)
            words.append(option_of(name) if default is False else f"{option_of(name)}={text}")
        with errors_in_keywords():
            native = _core.Schedule(words)
        # Reading the fields back gives each its one spelling.
        vars(self).update(_DEFAULTS, _native=native, **_fields_of(native.options()))

    @property
    def options(self) -> list[str]:
        """The options of ``tcnum matmul`` that give this schedule."""
        return self._native.options()

    def replace(self, **fields: Any) -> Schedule:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **fields)

    @staticmethod
    def preset(name: str) -> Schedule:
        """The order that a library was seen to use, such as ``"cublas"``. `presets` lists them."""
        return schedule_of(_core.Schedule([f"--preset={name}"]).options())

    def __eq__(self, other: object) -> bool:
        return self.options == other.options if isinstance(other, Schedule) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(self.options))

    def __reduce__(self) -> tuple[Any, ...]:
        return schedule_of, (self.options,)

    def __repr__(self) -> str:
        fields = _fields_of(self.options).items()
        shown = (f"{name}={(str(value) if name.endswith('_format') else value)!r}" for name, value in fields)
        return f"tcnum.Schedule({', '.join(shown)})"


_DEFAULTS = {field.name: field.default for field in dataclasses.fields(Schedule) if field.init}
_TEXT_OF: dict[str, Any] = {
    "alpha": float,
    "beta": float,
    "partial_format": as_format,
    "out_format": as_format,
}

SCHEDULE_KEYWORDS = frozenset(_DEFAULTS)


def _fields_of(options: Sequence[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    words = iter(options)
    for option in words:
        name = keyword_of(option)
        default = _DEFAULTS[name]
        read = _TEXT_OF.get(name, int if isinstance(default, int) else str)
        fields[name] = True if default is False else read(next(words))
    return fields


def schedule_of(options: Sequence[str]) -> Schedule:
    """The inverse of `Schedule.options`."""
    return Schedule(**_fields_of(options))


@dataclass(frozen=True)
class Preset:
    """A library's schedule, and what must hold for the library to use it."""

    name: str
    assumes: str
    schedule: Schedule


def presets() -> list[Preset]:
    """The schedules that libraries were seen to use."""
    return [Preset(name, assumes, schedule_of(options)) for name, assumes, options in _core.presets()]
